"""Pastview over HTTP and the git command line, on the same work in the same run."""

import json
from contextlib import ExitStack, suppress

from benchmarks.common import (
    add_against_option,
    add_reuse_option,
    argument_parser,
    duration,
    print_table,
    progress,
    reusable_workplace,
)
from benchmarks.corpus import Corpus
from benchmarks.servers import paused, resumed
from benchmarks.workloads import Workloads, medians

SMALL, MEDIUM, LARGE = 1000, 10_000, 100_000
_PHRASE_ROUNDS = 3

# The sizes at which each step runs.
_STEPS = {
    "first-scan": (SMALL, MEDIUM, LARGE),
    "requests": (SMALL, MEDIUM, LARGE),
    "scan": (SMALL, MEDIUM, LARGE),
    "outside-edits": (SMALL, MEDIUM, LARGE),
    "backlog": (MEDIUM,),
    "deep": (MEDIUM,),
    "branch": (LARGE,),
    "phrase": (LARGE,),
    "search": (MEDIUM, LARGE),
    "model": (LARGE,),
}
# These steps read the versions that the step `requests` writes.
_AFTER_REQUESTS = {"backlog", "search", "model"}


def _beside_git(work, name, command):
    return [
        (f"{work}, on a kept connection", (MEDIUM, name), command, (MEDIUM, f"git {name}")),
        (f"{work}, on a new connection", (MEDIUM, f"{name}, new connection"), command, (MEDIUM, f"git {name}")),
    ]


_PHRASES = {
    "present phrase": "Tracing a phrase that one file contains",
    "absent phrase": "Tracing a phrase that no file contains",
    "console phrase": "The same in the console",
}
# What is measured, and what it is compared with.
_RATIOS = [
    *_beside_git("Write one file", "write", "`git add` and `git commit`"),
    *_beside_git("Read at a version", "read", "`git show`"),
    *_beside_git("A file's timeline", "timeline", "`git log`"),
    ("Read 5,000 versions deep", (MEDIUM, "deep read"), "the head", (MEDIUM, "head read")),
    ("First scan with the keyword index", (MEDIUM, "first scan"), "git's first commit", (MEDIUM, "git first commit")),
    ("Scan with nothing changed", (MEDIUM, "scan"), "`find`", (MEDIUM, "find")),
    ("Scan with nothing changed, 100,000 files", (LARGE, "scan"), "`find`", (LARGE, "find")),
    ("Write, 100,000 files", (LARGE, "write"), "1,000 files", (SMALL, "write")),
    ("Read, 100,000 files", (LARGE, "read"), "1,000 files", (SMALL, "read")),
    ("Timeline, 100,000 files", (LARGE, "timeline"), "1,000 files", (SMALL, "timeline")),
    ("A list page, 100,000 files", (LARGE, "list"), "1,000 files", (SMALL, "list")),
    ("A list page on a branch, 100,000 files", (LARGE, "branch's list"), "main", (LARGE, "main's list")),
    *(
        (f"{work}, 100,000 files", (LARGE, name), "the other command", (LARGE, f"other {name}"))
        for name, work in _PHRASES.items()
    ),
    ("Hybrid search, 100,000 files", (LARGE, "search"), "10,000 files", (MEDIUM, "search")),
    ("Hybrid search of the past, 100,000 files", (LARGE, "past search"), "the head", (LARGE, "search")),
    ("Read while words are indexed", (MEDIUM, "read, word backlog"), "an idle server", (MEDIUM, "read")),
    (
        "Read while passages are embedded, 100,000 files",
        (LARGE, "read, vector backlog"),
        "an idle server",
        (LARGE, "read"),
    ),
]
_megabytes = "{:,.0f} MB".format
_OTHERS = [
    ("Outside edit until it is readable, p95", "outside edit p95", duration),
    ("Peak memory without the model", "memory", _megabytes),
    ("PostgreSQL's peak memory meanwhile", "database memory", _megabytes),
    ("Peak memory without the model or a first scan", "memory, reused", _megabytes),
    ("PostgreSQL's peak memory meanwhile", "database memory, reused", _megabytes),
    ("Peak memory with the model", "memory with the model", _megabytes),
    *((work, name, duration) for name, work in _PHRASES.items()),
    ("Passages at the head", "passages", "{:,}".format),
    ("Of those, distinct", "distinct share", "{:.1%}".format),
    ("First scan with the keyword index", "first scan", duration),
    ("Building the HNSW index", "vector index", duration),
    ("Of the exact top ten, found by hybrid search", "hybrid recall", "{:.0%}".format),
    ("Of the exact top ten, found by vector search", "vector recall", "{:.0%}".format),
    ("An exact search (mean)", "exact search", duration),
    ("Passages that the default model embeds a second", "passages a second", "{:.0f}".format),
]


def measure(options, files, steps):
    with reusable_workplace(options, f"speed-{files}" if files == LARGE else None) as (folder, home):
        work = Workloads(Corpus(options.data), folder, home, files)
        memory = "memory, reused" if work.is_reused else "memory"

        def run(step, *methods):
            for method in methods if step in steps else ():
                progress(f"{files:,} files: {method.__name__.replace('_', ' ')}")
                method()

        def trace_phrases():
            work.figures |= _phrase_figures(options, work, files)

        try:
            if files == MEDIUM:
                run("first-scan", work.add_git)
            with work.watching_memory(memory):
                run("first-scan", work.start)
                run("requests", work.write, work.read)
                run("scan", work.scan)
                run("outside-edits", work.edit_outside)
                run("branch", work.list_on_branch)
            run("backlog", work.read_beside_word_backlog)
            run("deep", work.read_deep)
            run("phrase", trace_phrases)
            with work.watching_memory(memory):
                run("search", work.rewrite_a_tenth, work.search)
            run("model", work.use_real_model)
        finally:
            progress(json.dumps({name: round(figure, 3) for name, figure in work.figures.items()}))
        return {(files, name): figure for name, figure in work.figures.items()}


def _phrase_figures(options, work, files):
    """Trace phrases in turns with the other command, if there is one, which gets a store with the same files."""
    work.log_in()
    if not options.against:
        return medians(work.phrase_round() for _ in range(_PHRASE_ROUNDS))
    with ExitStack() as stack:
        stack.enter_context(paused(work.server))
        folder, home = stack.enter_context(reusable_workplace(options, f"speed-{files}-other", options.against))
        other = Workloads(Corpus(options.data), folder, home, files)
        other.start()
        other.log_in()
        stack.enter_context(paused(other.server))
        rounds = []
        for _ in range(_PHRASE_ROUNDS):
            for prefix, workloads in (("", work), ("other ", other)):
                with resumed(workloads.server):
                    rounds.append({prefix + name: times for name, times in workloads.phrase_round().items()})
        return medians(rounds)


def report(figures):
    """Print the tables, without the rows that were not run."""
    ratios = []
    for work, ours, other, theirs in _RATIOS:
        with suppress(KeyError):
            ratio = figures[ours] / figures[theirs]
            ratios.append([work, duration(figures[ours]), f"{other}: {duration(figures[theirs])}", f"{ratio:.2f} ×"])
    if ratios:
        print_table(["Work", "Pastview", "Compared with", "Ratio"], ratios)
    sizes = sorted({files for files, _ in figures})
    others = [
        [what, *(shown(figures[files, name]) if (files, name) in figures else "" for files in sizes)]
        for what, name, shown in _OTHERS
    ]
    print_table(["Measure", *(f"{files:,} files" for files in sizes)], [row for row in others if any(row[1:])])


def main():
    parser = argument_parser(__doc__)
    add_against_option(parser)
    add_reuse_option(parser)
    sizes = [SMALL, MEDIUM, LARGE]
    parser.add_argument("--files", type=int, nargs="+", choices=sizes, default=sizes, help="the sizes to run")
    parser.add_argument("--steps", nargs="+", choices=_STEPS, default=_STEPS, help="the steps to run (default: all)")
    options = parser.parse_args()
    steps = {"first-scan", *options.steps}
    if steps & _AFTER_REQUESTS:
        steps.add("requests")
    figures = {}
    for files in options.files:
        figures |= measure(options, files, {step for step in steps if files in _STEPS[step]})
    report(figures)


if __name__ == "__main__":
    main()
