"""A write, a read and a timeline in an observed store of 1,000,000 small files, in turns with one of 10,000."""

from contextlib import ExitStack, nullcontext

from benchmarks.common import add_reuse_option, argument_parser, duration, print_table, progress, reusable_workplace
from benchmarks.corpus import Corpus
from benchmarks.servers import paused, resumed
from benchmarks.workloads import EDITS_A_FILE, READ_ROUNDS, Workloads, medians

_FILE_BYTES = 200
_TIMES = {
    "write": "Write one file",
    "read": "Read at a version",
    "timeline": "A file's timeline",
    "write, new connection": "Write one file, on a new connection",
    "read, new connection": "Read at a version, on a new connection",
    "timeline, new connection": "A file's timeline, on a new connection",
    "first scan": "First scan with the keyword index",
}
_SIZES = {"memory": "Peak memory until the index is complete", "database memory": "PostgreSQL's peak memory meanwhile"}


def measure(options):
    """Return the figures of each size."""
    with ExitStack() as stack:
        stores = []
        for files in options.files:
            folder, home = stack.enter_context(reusable_workplace(options, f"small-files-{files}"))
            work = Workloads(Corpus(options.data, file_bytes=_FILE_BYTES), folder, home, files, mode="observe")
            progress(f"Starting the server of {files:,} files")
            with nullcontext() if work.is_reused else work.watching_memory("memory"):
                work.start()
            stack.enter_context(paused(work.server))
            stores.append(work)
        for method, count in ((Workloads.write_round, EDITS_A_FILE), (Workloads.read_round, READ_ROUNDS)):
            progress(f"{count} times a {method.__name__.replace('_', ' ')}")
            rounds = {work: [] for work in stores}
            for work in stores * count:
                with resumed(work.server):
                    rounds[work].append(method(work))
            for work in stores:
                work.figures |= medians(rounds[work])
        return [work.figures for work in stores]


def main():
    parser = argument_parser(__doc__)
    add_reuse_option(parser)
    parser.add_argument("--files", type=int, nargs=2, default=[10_000, 1_000_000], help="the two sizes")
    options = parser.parse_args()
    if not 100 <= options.files[0] < options.files[1]:
        parser.error("Give the smaller size first, and at least 100 files.")
    small, large = measure(options)
    rows = [
        [title, shown(small[name]), shown(large[name]), f"{large[name] / small[name]:.2f} ×"]
        for titles, shown in ((_TIMES, duration), (_SIZES, "{:,.0f} MB".format))
        for name, title in titles.items()
        if small.get(name) and large.get(name)
    ]
    print_table(["Work", *(f"{files:,} files" for files in options.files), "Ratio"], rows)


if __name__ == "__main__":
    main()
