"""How branches and the planning of a rollback grow with the store."""

import argparse
import random
from itertools import count
from statistics import median

from benchmarks.common import print_table, progress, workplace
from benchmarks.timing import Connection, milliseconds
from tests.support.api import put
from tests.support.processes import eventually

_ROUNDS, _TAINTED, _BRANCHES = 7, (10, 100, 1000), 2000


def plant(api, name, size, sources):
    """A binary tree of derived memories, each of which has a clean source too."""
    api.put(f"{name}/1.md", "A fact.\n")
    for level in range(1, size.bit_length()):
        numbers = range(2**level, min(2 ** (level + 1), size + 1))
        api.commit(
            *(put(f"{name}/{n}.md", "Derived.\n", derived_from=[f"{name}/{n // 2}.md", sources[n]]) for n in numbers)
        )


def typical(work, *arguments, **options):
    return f"{median(milliseconds(work, *arguments, **options) for _ in range(_ROUNDS)):,.0f} ms"


def measure(files, keep):
    chance, figures = random.Random(1), {}
    with workplace(keep) as (folder, home):
        progress(f"Making {files:,} files")
        paths = [f"{number // 100}/{number}.md" for number in range(files)]
        for path in paths:
            (file := folder / "s" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(" ".join(f"w{chance.randrange(5000)}" for _ in range(20)))
        home.run("store", "add", folder / "s", "--mode", "observe")
        server = home.serve(folder / "s")
        api = server.api("s")
        for size in _TAINTED:
            plant(api, f"tree{size}", size, chance.choices(paths, k=size + 1))
        eventually(lambda: api.status()["unindexed"] == 0, 1800, pause=1)
        timed, names = Connection(server, "s"), map(str, count())
        for size in _TAINTED:
            request = {"roots": [{"path": f"tree{size}/1.md"}], "dry_run": True, "suggest": False}
            assert len(timed.post("/rollbacks", **request)["changes"]) == size
            figures[f"Planning a rollback that reaches {size:,} memories"] = typical(
                timed.post, "/rollbacks", **request
            )

        def write_on(branch):
            timed.post(f"/batches?branch={branch}", changes=[put(paths[0], f"w1 own {next(names)}")])

        progress(f"Making {_BRANCHES:,} branches")
        for number in range(_BRANCHES):
            timed.post("/branches", name=f"user{number}")
            write_on(f"user{number}")
        figures["Creating a branch"] = typical(lambda: timed.post("/branches", name=next(names)))
        for line, branch in (("main", "main"), ("a branch", "user7")):
            figures[f"A write on {line}"] = typical(write_on, branch)
            figures[f"A read on {line}"] = typical(timed.get, "/memory", path=paths[1], branch=branch)
            figures[f"A list page on {line}"] = typical(timed.get, "/memories", branch=branch)
            figures[f"A search by words on {line}"] = typical(timed.get, "/search", q="w1 w2 w3", branch=branch)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 100_000], help="the sizes of the stores")
    parser.add_argument("--keep", action="store_true", help="leave the stores and their databases, for profiling")
    options = parser.parse_args()
    columns = [measure(files, options.keep) for files in options.files]
    headings = ["Work", *(f"{files:,} files" for files in options.files)]
    print_table(headings, [[name, *(column[name] for column in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()
