"""Anthropic's SDKs against a real server."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.requirements import cannot_run

EXAMPLE = Path(__file__).parents[2] / "docs/examples/typescript/memory-stores.ts"


@pytest.fixture
def node_modules():
    if not (folder := os.environ.get("PASTVIEW_TEST_NODE_MODULES")):
        cannot_run("PASTVIEW_TEST_NODE_MODULES does not name a folder with Anthropic's SDK; see CONTRIBUTING.md")
    return Path(folder)


def everything_in(server, token):
    import anthropic

    with anthropic.Anthropic(base_url=server.url, api_key=token, _strict_response_validation=True) as client:
        stores = client.beta.memory_stores
        store = stores.list().data[0]
        return store, list(stores.memories.list(store.id, view="full")), list(stores.memory_versions.list(store.id))


def test_the_typescript_example_runs_and_its_ids_survive_a_recovery(node_modules, home, make_home, tmp_path):
    server = home.serve()
    (tmp_path / "node_modules").symlink_to(node_modules)
    script = shutil.copy(EXAMPLE, tmp_path / "example.mts")
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PASTVIEW_URL": server.url}
    ran = subprocess.run(
        [node_modules / ".bin/tsx", script],
        env=variables | {"PASTVIEW_TOKEN": home.token},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ran.stdout == "modified Oolong.\ncreated (redacted)\n", ran.stderr

    before = everything_in(server, home.token)
    home.run("backup", tmp_path / "backup.zip")
    server.stop()
    recovered = make_home(empty=True)
    recovered.run("recover", tmp_path / "backup.zip")
    assert everything_in(recovered.serve(), home.token) == before
