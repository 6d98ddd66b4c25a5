"""Pastview over HTTP and the git command line, on the same work in the same run."""

import json
from contextlib import suppress

from benchmarks.common import argument_parser, print_table, progress, workplace
from benchmarks.corpus import Corpus
from benchmarks.workloads import Workloads

SMALL, MEDIUM, LARGE = 1000, 10_000, 100_000


def _time(milliseconds):
    return f"{milliseconds / 1000:.1f} s" if milliseconds >= 1000 else f"{milliseconds:.3g} ms"


# What is measured, what it is held against, and the most that their ratio may be.
_RATIOS = [
    ("Write one file", (MEDIUM, "write"), "`git add` and `git commit`", (MEDIUM, "git write"), 0.4),
    ("Read at a version", (MEDIUM, "read"), "`git show`", (MEDIUM, "git read"), 1.5),
    ("Read 5,000 versions deep", (MEDIUM, "deep read"), "the head", (MEDIUM, "head read"), 1.5),
    ("A file's timeline", (MEDIUM, "timeline"), "`git log`", (MEDIUM, "git timeline"), 0.2),
    ("First scan with the word index", (MEDIUM, "first scan"), "git's first commit", (MEDIUM, "git first commit"), 5),
    ("Scan with nothing changed", (MEDIUM, "scan"), "`find`", (MEDIUM, "find"), 5),
    ("Scan with nothing changed, 100,000 files", (LARGE, "scan"), "`find`", (LARGE, "find"), 5),
    ("Write, 100,000 files", (LARGE, "write"), "1,000 files", (SMALL, "write"), 1.5),
    ("Read, 100,000 files", (LARGE, "read"), "1,000 files", (SMALL, "read"), 1.5),
    ("Timeline, 100,000 files", (LARGE, "timeline"), "1,000 files", (SMALL, "timeline"), 1.5),
    ("A list page, 100,000 files", (LARGE, "list"), "1,000 files", (SMALL, "list"), 1.5),
    ("Hybrid search, 100,000 files", (LARGE, "search"), "10,000 files", (MEDIUM, "search"), 3),
    ("Hybrid search of the past, 100,000 files", (LARGE, "past search"), "the head", (LARGE, "search"), 1.5),
    ("Read while words are indexed", (MEDIUM, "read, word backlog"), "an idle server", (MEDIUM, "read"), 2),
    (
        "Read while passages are embedded, 100,000 files",
        (LARGE, "read, vector backlog"),
        "an idle server",
        (LARGE, "read"),
        2,
    ),
]
_BOUNDS = [
    ("Outside edit until it is readable, p95", (MEDIUM, "outside edit p95"), 1000, "ms"),
    ("The same, 100,000 files", (LARGE, "outside edit p95"), 1000, "ms"),
    ("Peak memory without the model, 100,000 files", (LARGE, "memory"), 300, "MB"),
    ("Peak memory with the model, 100,000 files", (LARGE, "memory with the model"), 900, "MB"),
]
_OTHERS = [
    ("Passages at the head", "passages", "{:,}".format),
    ("Of those, distinct", "distinct share", "{:.1%}".format),
    ("First scan with the word index", "first scan", _time),
    ("Building the HNSW index", "vector index", _time),
    ("Of the exact top ten, found by hybrid search", "hybrid recall", "{:.0%}".format),
    ("Of the exact top ten, found by vector search", "vector recall", "{:.0%}".format),
    ("An exact search (mean)", "exact search", _time),
    ("Passages that the default model embeds a second", "passages a second", "{:.0f}".format),
]


def measure(options, files):
    with workplace(options.keep) as (folder, home):
        progress(f"Making {files:,} files")
        work = Workloads(Corpus(options.data), folder, home, files)

        def run(*steps):
            for step in steps:
                progress(f"{files:,} files: {step.__name__.replace('_', ' ')}")
                step()

        try:
            if files == MEDIUM:
                run(work.add_git)
            with work.watching_memory("memory"):
                run(work.first_scan, work.write, work.read, work.scan, work.edit_outside)
            if files == MEDIUM:
                run(work.read_beside_word_backlog, work.read_deep)
            if files >= MEDIUM:
                with work.watching_memory("memory"):
                    run(work.rewrite_a_tenth, work.search)
            if files == LARGE:
                run(work.use_real_model)
        finally:
            progress(json.dumps({name: round(figure, 3) for name, figure in work.figures.items()}))
        return {(files, name): figure for name, figure in work.figures.items()}


def report(figures):
    """Rows whose sizes were not run are left out."""
    ratios, bounds = [], []
    for work, ours, other, theirs, most in _RATIOS:
        with suppress(KeyError):
            ratio = figures[ours] / figures[theirs]
            verdict = f"{most} ×{'' if ratio <= most else ', missed'}"
            ratios.append([work, _time(figures[ours]), f"{other}: {_time(figures[theirs])}", f"{ratio:.2f} ×", verdict])
    for what, key, most, unit in _BOUNDS:
        with suppress(KeyError):
            bounds.append(
                [what, f"{figures[key]:.0f} {unit}", f"{most:,} {unit}{'' if figures[key] < most else ', missed'}"]
            )
    print_table(["Work", "Pastview", "Against", "Ratio", "Target"], ratios)
    print_table(["Measure", "Pastview", "Target"], bounds)
    others = [
        [what, *(shown(figures[files, name]) if (files, name) in figures else "" for files in (MEDIUM, LARGE))]
        for what, name, shown in _OTHERS
    ]
    print_table(["Without a target", "10,000 files", "100,000 files"], others)


def main():
    parser = argument_parser(__doc__)
    sizes = [SMALL, MEDIUM, LARGE]
    parser.add_argument("--files", type=int, nargs="+", choices=sizes, default=sizes, help="the sizes to run")
    options = parser.parse_args()
    report({key: figure for files in options.files for key, figure in measure(options, files).items()})


if __name__ == "__main__":
    main()
