"""From a new store to a logged-in machine, with the real `pastview-client` and a real browser."""

import json
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.api import StoreApi
from tests.support.browser import fill, follow, log_in, open_menu, press
from tests.support.files import write_file
from tests.support.processes import eventually


@pytest.fixture
def client(tmp_path):
    """Starts the command as a user whose home is `tmp_path`, and whose browser writes its address to `opened`."""
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o700)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "PASTVIEW_"))}
    env |= {"HOME": str(tmp_path), "BROWSER": str(browser)}
    command, started = [sys.executable, "-c", "from pastview_client.command.main import main; main()"], []

    def start(*arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen([*command, *arguments], env=env, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(process, status=0):
    output = process.stdout.read()
    assert (process.wait(60), "Traceback" in output) == (status, False), output
    return output


def saved_api(server, home):
    [file] = home.rglob("logins.json")
    assert file.stat().st_mode & 0o077 == 0
    return StoreApi(server.http, "team", json.loads(file.read_text())[server.url])


def test_a_new_store_and_a_machine_that_logs_in_and_out(page, console, server, client, tmp_path):
    follow(page, "Pastview")
    follow(page, "Add a store…")
    fill(page, Name_of_the_store="team")
    press(page, "Create the store")
    arguments = page.locator("code", has_text="pastview-client login").inner_text().split()[1:]
    sync_command = page.locator("code", has_text="pastview-client sync").inner_text()
    open_menu(page, "ada")
    press(page, "Log out")

    login, opened = client(*arguments, "--machine", "laptop"), tmp_path / "opened"
    page.goto(eventually(lambda: opened.exists() and opened.read_text().strip()))
    log_in(page)
    code = page.locator("dd code").inner_text()
    press(page, "Approve the login")
    output = finish(login)
    assert (f"the code {code}" in output, "as ada" in output, "notes, team" in output) == (True, True, True)
    first = saved_api(server, tmp_path)
    write_file(tmp_path / "memory", "a.md", "x")
    finish(client(*sync_command.replace("DIR", str(tmp_path / "memory")).split()[1:]))
    assert first.history("a.md")[0]["actor"] == "ada"

    for button, status, outcome in (("Deny", 1, "was denied"), ("Approve the login", 0, "Logged in")):
        login = client(*arguments, "--no-browser", "--machine", "desktop")
        page.goto(f"{server.url}/device")
        fill(page, The_code_in_your_terminal=re.search("code=(.*)", login.stdout.readline())[1])
        press(page, "Continue")
        press(page, button)
        assert outcome in finish(login, status)
    second = saved_api(server, tmp_path)
    assert (first.read("a.md"), second.read("a.md")) == ("unauthenticated", "x")
    open_menu(page, "ada")
    follow(page, "Personal tokens")
    expect(page.locator("tbody .title")).to_have_text(["desktop"])

    assert "Logged out" in finish(client("logout"))
    assert second.read("a.md") == "unauthenticated"
    assert "No login is saved" in finish(client("logout"), 1)
    assert "must start with http" in finish(client("login", "nonsense"), 1)
