"""The default embedding model's speed on one core, and how close its vectors are to those of another release."""

import json
import os
import random
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import add_against_option, argument_parser, batches_of, print_table, states_of
from memory.text.passages import split_passages

_PASSAGES_A_TURN, _QUERY_WORDS = 8, 6
# Each build runs this with its own Python. It answers each list of texts with their vectors and the time taken.
_PROGRAM = """
import json, sys, time
import console
try:
    from memory.search.embedding import local_model
except ImportError:
    from memory.search import local_model
started = time.process_time()
model = local_model.load()
print(time.process_time() - started, flush=True)
for line in sys.stdin:
    texts, started = json.loads(line), time.process_time()
    vectors = model.encode(texts)
    print(json.dumps([time.process_time() - started, [vector.tolist() for vector in vectors]]), flush=True)
"""


class ModelProcess:
    """One build's model in a process of its own. Times are in processor seconds."""

    def __init__(self, stack, python, folder):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = stack.enter_context(
            subprocess.Popen([python, "-c", _PROGRAM], env=variables, cwd=folder, **pipes)
        )
        self.load_seconds = float(self._process.stdout.readline() or sys.exit(f"{python} could not load the model."))
        self.seconds = {"passages": [], "queries": []}
        self.vectors = {"passages": [], "queries": []}

    def encode(self, kind, texts):
        print(json.dumps(texts), file=self._process.stdin, flush=True)
        seconds, vectors = json.loads(self._process.stdout.readline())
        self.seconds[kind].append(seconds)
        self.vectors[kind] += vectors

    def figures(self):
        return {
            "Passages a second": len(self.vectors["passages"]) / sum(self.seconds["passages"]),
            "A query, median (ms)": np.median(self.seconds["queries"]) * 1000,
            "Loading (s)": self.load_seconds,
            "Resident memory (MB)": psutil.Process(self._process.pid).memory_info().rss / 1e6,
        }


def main():
    parser = argument_parser(__doc__)
    add_against_option(parser)
    parser.add_argument("--passages", type=int, default=400, help="how many to embed (default: %(default)s)")
    options = parser.parse_args()
    texts = states_of(batches_of(options.data, "engineering-notes"))[-1].values()
    passages = random.Random(0).sample(
        [passage for text in texts for passage in split_passages(text)], options.passages
    )
    with ExitStack() as stack:
        builds = [ModelProcess(stack, sys.executable, Path(__file__).parents[1])]
        if options.against:
            builds.append(ModelProcess(stack, options.against.resolve().with_name("python"), os.sep))
        # The builds take short turns, so that a change in the machine's speed affects both.
        for start in range(0, len(passages), _PASSAGES_A_TURN):
            turn = passages[start : start + _PASSAGES_A_TURN]
            for build in builds:
                build.encode("passages", turn)
                build.encode("queries", [" ".join(turn[0].split()[:_QUERY_WORDS])])
        ours, *others = [build.figures() for build in builds]
    rows = [
        [
            name,
            f"{value:.1f}",
            *(cell for other in others for cell in (f"{other[name]:.1f}", f"{value / other[name]:.2f}")),
        ]
        for name, value in ours.items()
    ]
    print_table(["", "This checkout", *(["The other", "Ratio"] if others else [])], rows)
    for kind in builds[0].vectors if others else ():
        cosines = np.prod([build.vectors[kind] for build in builds], axis=0).sum(axis=1)
        print(f"Cosine between the two builds' {kind}: median {np.median(cosines):.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    main()
