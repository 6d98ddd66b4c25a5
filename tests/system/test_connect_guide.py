"""The examples of the guide "Connect an agent" run, outside the checkout, with an agent's token."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.api import ok

ROOT = Path(__file__).parents[2]
GUIDE, EXAMPLES = ROOT / "docs/guides/connect.md", ROOT / "docs/examples/connect"
# Each example's extra, the memory that it writes, and what it prints. "none" is the client alone. None is an example
# that does not use the client.
PROGRAMS = {
    "python_client.py": ("none", "examples/seat.md", "window seat"),
    "async_client.py": ("none", "examples/meal.md", "vegetarian"),
    "mcp_stdio.py": ("mcp", "examples/bags.md", "one bag"),
    "memory_tool.py": ("anthropic", "examples/hotel.md", "quiet room"),
    "deep_agent.py": ("deepagents", "deep-agent/AGENTS.md", "aisle seat"),
    "langgraph_store.py": ("langgraph", "langgraph/users/ada/seat.md", "aisle seat"),
    "memory_stores.py": (None, "memory-stores/drink.md", "oolong"),
    "mcp_http.py": (None, "examples/mcp.md", "window seat"),
    "openai_agents.py": (None, "examples/openai.md", "window seat"),
}


def blocks(language, heading=None):
    text = GUIDE.read_text()
    text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def programs_with(extra):
    """Return the `bin` folder of an environment that has only the client's wheel and this extra, or else our own."""
    environments = os.environ.get("PASTVIEW_TEST_EXTRAS")
    return Path(environments, extra, "bin") if environments and extra else Path(sys.executable).parent


def test_the_guide_shows_each_example_as_it_is_run():
    without_docstrings = {(EXAMPLES / name).read_text().split("\n\n", 1)[1] for name in PROGRAMS}
    assert set(blocks("python")) == without_docstrings
    assert {path.name for path in EXAMPLES.glob("*.py")} == set(PROGRAMS)


def test_each_way_in_writes_a_memory_as_the_agent(home, tmp_path):
    for folder in ("notes", "user/project"):
        (tmp_path / folder).mkdir(parents=True)
    server = home.serve(tmp_path / "notes")
    api = server.api("notes")
    token = ok(api.post("/tokens", name="my-agent", role="agent"))["token"]
    variables = {"PASTVIEW_URL": server.url, "PASTVIEW_STORE": "notes", "PASTVIEW_TOKEN": token}

    def run(extra, *command):
        env = variables | {"HOME": str(tmp_path / "user"), "PATH": f"{programs_with(extra)}:{os.defpath}"}
        result = subprocess.run(
            command, env=env, cwd=tmp_path / "user/project", capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def assert_written(path, words):
        assert (words in api.read(path), api.history(path)[0]["actor"]) == (True, "my-agent"), path

    for name, (extra, path, words) in PROGRAMS.items():
        assert words in run(extra, "python", EXAMPLES / name), name
        assert_written(path, words)

    assert "green tea" in run(None, "sh", "-ec", *blocks("sh", "HTTP"))
    assert_written("examples/tea.md", "green tea")
    run("none", "sh", "-ec", *blocks("sh", "A synced folder"))
    assert_written("examples/synced/home.md", "Lisbon")
    assert "Claude Code" in run("none", "sh", "-ec", *blocks("sh", "Claude Code and OpenClaw"))
    assert "Traceback" not in server.output
