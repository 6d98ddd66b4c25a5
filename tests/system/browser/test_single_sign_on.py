"""Single sign-on in a real browser, on a server with two workers and no user."""

import re
import socket
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import follow
from tests.support.identity_provider import IdentityProvider


# The provider uses parts of Authlib that are deprecated.
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_first_owner_logs_in_through_the_provider(page, home, root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    complaints, address = [], f"http://127.0.0.1:{port}"
    page.on("console", lambda line: "Content Security Policy" in line.text and complaints.append(line.text))
    # The provider's page asks for a style sheet on the internet.
    page.route(re.compile("^https:"), lambda route: route.abort())

    def log_in_at(path, button="Authorize"):
        page.goto(address + path)
        follow(page, "Log in with single sign-on")
        page.get_by_placeholder("sub").fill("s1")
        page.get_by_role("button", name=button).click()

    with closing(IdentityProvider()) as provider:
        home.env |= provider.variables(address) | {"PASTVIEW_OIDC_ROLES": "admins=owner"}
        provider.set_user("s1", preferred_username="ada", groups=["admins"])
        server = home.serve(root, "--workers", "2", port=port)
        server.wait_for(f"must allow the redirect address {address}/login/sso/callback")
        log_in_at("/server/users", "Deny")
        expect(page.get_by_role("alert").last).to_contain_text("The login was cancelled")
        log_in_at("/server/users")
        expect(page.locator(".entry")).to_contain_text(["from groups"])
    assert (complaints, "Traceback" in server.output) == ([], False)
