"""How many planted cases the checks find, how often they are wrong on real histories, and how they scale."""

import argparse
from pathlib import Path

from benchmarks.common import data_folder
from benchmarks.in_process import start_pastview
from benchmarks.planted import CASES, KINDS, load_cases

PARTS = ("scale", "real", "cases")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="", help="the folder that holds engineering-notes.jsonl.xz")
    parser.add_argument("--part", nargs="+", choices=PARTS, help="default: all with the data, and `cases` without it")
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=KINDS, help="run only the cases of these kinds")
    parser.add_argument("--cases", type=Path, default=CASES / "tuning", help="the folder of the cases")
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000, 100_000], help="the sizes for `scale`")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the stores of `scale` here, and reuse them")
    options = parser.parse_args()
    options.part = options.part or (PARTS if options.data else ["cases"])
    if options.keep and set(options.part) != {"scale"}:
        parser.error("--keep needs --part scale")
    if set(options.part) != {"cases"}:
        try:
            options.data = data_folder(options.data)
        except argparse.ArgumentTypeError as error:
            parser.error(str(error))
    return options


def main():
    options = parse_options()
    folder = start_pastview(options.keep and options.keep.resolve())
    # These modules import Django's models.
    from benchmarks import findings_cases, findings_real, findings_scale

    if "scale" in options.part:
        findings_scale.measure(folder, options.data, options.files)
    if "real" in options.part:
        findings_real.measure(folder, options.data)
    if "cases" in options.part:
        findings_cases.measure(folder, load_cases(options.cases, options.kind))


if __name__ == "__main__":
    main()
