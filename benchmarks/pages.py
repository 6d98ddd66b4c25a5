"""How long the console's pages take: on a large made-up store, and on the real history."""

import html
import re
from statistics import median

from benchmarks.common import argument_parser, batches_of, print_table, progress, workplace
from benchmarks.corpus import Corpus
from benchmarks.timing import milliseconds
from tests.support.browser import PASSWORD
from tests.support.processes import eventually

_ROUNDS, _EDITS = 7, 300
_ABSENT = "q=no+such+phrase"


def large_store_pages(path, first, past):
    return {
        "Overview": "",
        "A week's digest": "digest",
        "The top folder": "files",
        "The top folder in the past": f"files?data_version={past}",
        "All files as one list": "files?layout=list",
        "Files with a field": "files?field=kind=rule",
        "Go to file": "jump?name=note+777",
        "A file, with the tree": f"memory?path={path}",
        "The list of changes": "changes",
        "The batch of the first scan": f"changes/{first}",
        "Comparing the first scan with the head": f"compare?old={first}",
        "The audit log, by path": f"audit?path={path}",
        "The poll for new changes": f"health?seen={past}",
        "A report on one folder": "report?prefix=topic-0007/",
    }


def real_history_pages(batches):
    largest, oldest = max(batches, key=lambda batch: batch["change_count"]), batches[-2]["data_version"]
    return {
        "Overview": "",
        "The timeline of the file with most versions": "history?path=memory-index.md",
        "Its blame": "blame?path=memory-index.md",
        f"The batch with {largest['change_count']} changes": f"changes/{largest['data_version']}",
        "The preview of its revert": f"changes/{largest['data_version']}/revert",
        "Comparing the first batch with the head": f"compare?old={oldest}",
    }


def log_in(http, name="bench"):
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)"', http.get("/login").text).group(1)
    http.post("/login", data={"username": name, "password": PASSWORD, "csrfmiddlewaretoken": token})


def fetch(http, address):
    return http.get(address).raise_for_status().text


def fetch_all_steps(http, address):
    """Fetch a page and the steps that it loads, and return the last of them."""
    while address:
        step = fetch(http, address)
        address = html.unescape("".join(re.findall(r'class="row pager" hx-get="([^"]*)"', step)))
    return step


def timed(http, store, pages):
    for name, page in pages.items():
        progress(name)
        yield name, f"{median(milliseconds(fetch, http, f'/stores/{store}/{page}') for _ in range(_ROUNDS)):,.0f} ms"
    for name, screen in [("Tracing a phrase through the store", "phrase"), ("A report on a phrase", "report")]:
        yield name, f"{milliseconds(fetch_all_steps, http, f'/stores/{store}/{screen}?{_ABSENT}') / 1000:.1f} s"


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--files", type=int, default=100_000, help="the size of the made-up store")
    options = parser.parse_args()
    with workplace(options.keep) as (folder, home):
        progress(f"Making {options.files:,} files")
        corpus = Corpus(options.data)
        paths = corpus.fill(folder / "large", options.files)
        (folder / "real").mkdir()
        home.run("user", "create", "bench", "--role", "owner", typed=PASSWORD)
        home.run("store", "add", folder / "real")
        server = home.serve(folder / "large")
        large, real = server.api("large"), server.api("real")
        first = large.head()
        edits = [
            large.put(path, f"---\nkind: rule\n---\n{corpus.text()}") for path in corpus.chance.sample(paths, _EDITS)
        ]
        progress("Replaying the real history")
        for batch in batches_of(options.data, "engineering-notes"):
            real.commit(*batch["changes"], message=batch["message"])
        eventually(lambda: large.status()["unindexed"] + real.status()["unindexed"] == 0, 1800, pause=2)
        log_in(server.http)
        rows = timed(server.http, "large", large_store_pages(paths[len(paths) // 2], first, edits[_EDITS // 2]))
        print_table([f"{options.files:,} files", "Time"], list(rows))
        rows = timed(server.http, "real", real_history_pages(real.all("/batches")))
        print_table(["The real history", "Time"], list(rows))


if __name__ == "__main__":
    main()
