"""The files of deploy/, as far as they can be run without a container engine, systemd or macOS."""

import os
import plistlib
import re
import secrets
import signal
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.api import StoreApi
from tests.support.load import meanwhile
from tests.support.machines import Machine
from tests.support.pages import submit_form
from tests.support.postgres import free_port
from tests.support.processes import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICE = dict(re.findall(r"(?m)^(\w+)=(.*)", (DEPLOY / "systemd/pastview.env").read_text()))
# Caddy is kept to its own port and folder.
CONFINED = "{\nadmin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\n"


def test_the_deployment_check_is_clean_with_the_services_settings(home):
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["pastview"]["environment"]
    given = {"SITE": "memory.example.com", "DATABASE_PASSWORD": "x", "PASTVIEW_SECRET_KEY": secrets.token_hex(32)}
    filled = {name: re.sub(r"\$\{(\w+).*?\}", lambda found: given.get(found[1], ""), v) for name, v in compose.items()}
    command = [sys.executable, DEPLOY.parent / "manage.py", "check", "--deploy"]
    for variables in (SERVICE, filled):
        result = subprocess.run(command, env=variables | home.env, capture_output=True, text=True)
        assert result.stdout + result.stderr == "System check identified no issues (0 silenced).\n"


def test_a_server_does_not_start_open_to_others_or_without_its_proxy(home):
    assert "PASTVIEW_ALLOWED_HOSTS" in home.run("serve", "--host", "0.0.0.0", "--port", 0, status=1).stderr
    home.env["PASTVIEW_USER_HEADER"] = "X-Forwarded-User"
    assert "PASTVIEW_TRUSTED_PROXIES" in home.run("serve", status=1).stderr


def test_the_services_name_options_that_exist(home):
    units = "".join(path.read_text() for path in (DEPLOY / "systemd").glob("*.service"))
    agent = plistlib.loads((DEPLOY / "launchd/local.pastview.plist").read_bytes())["ProgramArguments"][-1]
    lines = re.findall(
        r"pastview\"? serve.*|CMD \[\"serve.*", f"{units}\n{agent}\n{(DEPLOY / 'Dockerfile').read_text()}"
    )
    known = set(re.findall("--[a-z-]+", home.run("serve", "--help").stdout))
    assert (len(lines), set(re.findall("--[a-z-]+", " ".join(lines))) - known) == (4, set())


@pytest.fixture
def start_caddy(programs, tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("caddy"), []

    def start(directive="", **variables):
        configuration = (DEPLOY / "Caddyfile").read_text().replace("{\n", CONFINED, 1)
        (folder / "Caddyfile").write_text(configuration.replace("\treverse_proxy", f"{directive}\n\treverse_proxy", 1))
        own = dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))
        started.append(subprocess.Popen([programs / "caddy", "run"], cwd=folder, env=os.environ | own | variables))
        return eventually(lambda: next((path for path in folder.rglob("root.crt") if path.stat().st_size), None))

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_the_proxy_adds_tls_and_passes_a_stopping_server_over(home, tmp_path, start_caddy, capfd):
    site = f"localhost:{free_port()}"
    home.env = (
        SERVICE | home.env | {"PASTVIEW_PUBLIC_URL": f"https://{site}", "PASTVIEW_USER_HEADER": "X-Forwarded-User"}
    )
    first, second = home.serve(tmp_path, "--store", "s"), home.serve("--only", "web")
    authority = start_caddy(SITE=site, UPSTREAMS=" ".join(s.url.removeprefix("http://") for s in (first, second)))
    http = httpx.Client(
        base_url=f"https://{site}", verify=ssl.create_default_context(cafile=authority), timeout=60, trust_env=False
    )

    def answers():
        with suppress(httpx.TransportError):
            return http.get("/healthz").status_code == 200

    eventually(answers)
    assert first.setup_link.startswith(f"https://{site}/setup/")
    http.headers["Origin"] = f"https://{site}"
    made = submit_form(http, first.setup_link, username="ada", password1="correct horse", password2="correct horse")
    assert (made.status_code, {cookie.secure for cookie in http.cookies.jar}) == (302, {True})
    assert "max-age" in http.get("/stores").headers["Strict-Transport-Security"]
    assert first.http.get("/stores").headers["Location"] == f"https://{site}/stores"

    api = StoreApi(http, "s", home.token)
    version = api.put("用户/a.md", "Through the proxy")
    with meanwhile(*(lambda number, name=name: api.put(f"{name}.md", str(number)) for name in "abcd")):
        eventually(lambda: '"POST"' in second.output)
        assert second.stop() == 0
    assert api.read("用户/a.md", version) == "Through the proxy"
    http.cookies.clear()
    assert http.get("/stores", headers={"X-Forwarded-User": "ada"}).status_code == 302
    assert [client.get("/metrics", headers=api.headers).status_code for client in (http, first.http)] == [404, 200]
    first.stop(signal.SIGKILL)
    assert api.get("/search", q="swordfish").status_code in (502, 503)
    assert "swordfish" not in eventually(lambda: "http.log.error" in (log := capfd.readouterr().err) and log)


def test_a_folder_syncs_through_a_proxy_that_limits_requests(home, tmp_path, start_caddy):
    site = f"localhost:{free_port()}"
    (root := tmp_path / "notes").mkdir()
    server = home.serve(root, "--mode", "observe")
    authority = start_caddy(
        "request_body {\nmax_size 200KB\n}", SITE=site, UPSTREAMS=server.url.removeprefix("http://")
    )
    api = server.api("notes")
    laptop = Machine(tmp_path / "laptop", api, f"https://{site}")
    laptop.env["SSL_CERT_FILE"] = str(authority)
    eventually(lambda: not laptop.run("sync", laptop.folder)[0])
    # The first request is larger than the sockets' buffers, so the proxy answers before all of it is sent.
    for number in range(8):
        laptop.save(f"{number}-large.md", f"{number}\n" * 500_000)
        laptop.save(f"{number}-small.md", f"{number}\n" * 20_000)
    assert laptop.sync().count("HTTP 413") == 8
    assert sorted(api.listing()) == [f"{number}-small.md" for number in range(8)]
