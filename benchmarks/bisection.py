"""Measures `pastview-client bisect` on seeded simulations, beside plain bisection. It needs no server and no data."""

import argparse
import random
from contextlib import suppress
from statistics import median

from pastview_client.command.experiments.bisection import Bisection
from pastview_client.command.experiments.trials import Mixture, OutOfBudget, Result

VERSIONS, CHANGED_LINES, FILES, FIRST_LINES = 200, 1000, 20, 15
BUDGET = 200


class History:
    """A store whose versions add and remove lines. A few batches are large, as in real stores."""

    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        files = {f"{file}.md": [f"first {file} {n}" for n in range(FIRST_LINES)] for file in range(FILES)}
        weights = [chance.lognormvariate(0, 1) for _ in range(VERSIONS)]
        batches = sorted([*range(VERSIONS), *chance.choices(range(VERSIONS), weights, k=CHANGED_LINES - VERSIONS)])
        self.memories, self.changes = [self._memory(0, files)], []
        for number, batch in enumerate(batches):
            lines = files[path := chance.choice(list(files))]
            if chance.random() < 0.2 and (old := [line for line in lines if line.startswith("first")]):
                lines.remove(line := chance.choice(old))
                self.changes.append((path, line, "removed"))
            else:
                lines.insert(chance.randint(0, len(lines)), line := f"learned {number}")
                self.changes.append((path, line, "added"))
            if batches[number + 1 : number + 2] != [batch]:
                self.memories.append(self._memory(batch + 1, files))

    @staticmethod
    def _memory(version, files):
        return Mixture(version, {path: "".join(f"{line}\n" for line in lines) for path, lines in files.items()})


class SimulatedEval:
    """Fails if the memory has all the causes. It errs at one rate on good memories, and at another on bad ones."""

    def __init__(self, causes, error_rates, seed):
        self.causes, self.error_rates, self.random, self.results = causes, error_rates, random.Random(seed), {}

    def __call__(self, trials):
        for trial in trials:
            if trial.digest not in self.results:
                if len(self.results) == BUDGET:
                    raise OutOfBudget
                files = trial.mixture.files
                is_bad = all(
                    (text in files.get(path, "").splitlines()) == (change == "added")
                    for path, text, change in self.causes
                )
                errs = self.random.random() < self.error_rates[is_bad]
                self.results[trial.digest] = Result("bad" if is_bad != errs else "good")
        return [self.results[trial.digest] for trial in trials]


def simulate(seed, lines, error_rates=(0, 0), *, noisy=False, jobs=1):
    """Return whether the search named exactly the lines at fault, its number of runs, and its answer."""
    history = History(seed)
    run = SimulatedEval(history.random.sample(history.changes, lines), error_rates, f"eval {seed}")
    confidence = 0.95 if noisy else None
    bisection = Bisection(range(VERSIONS + 1), history.memories.__getitem__, run, confidence=confidence, jobs=jobs)
    with suppress(OutOfBudget):
        bisection.search()
    return {cause.wording for cause in bisection.answer.causes} == set(run.causes), len(run.results), bisection.answer


CASES = {
    "Steady, one line": (1, (0, 0), False),
    "Steady, a pair": (2, (0, 0), False),
    "10% flipped, one line, `--noisy`": (1, (0.1, 0.1), True),
    "10% flipped, one line, plain bisection": (1, (0.1, 0.1), False),
    "10% flipped, a pair, `--noisy`": (2, (0.1, 0.1), True),
    "20% flipped, one line, `--noisy`": (1, (0.2, 0.2), True),
    "A bad memory passes 40% of runs, `--noisy`": (1, (0, 0.4), True),
    "Steady, one line, `--noisy`": (1, (0, 0), True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print("| Eval | Right | Wrong, but reported as found | Median runs | Most runs |\n|---|---|---|---|---|")
    for name, (lines, error_rates, noisy) in CASES.items():
        seeds = range(options.first_seed, options.first_seed + options.simulations)
        outcomes = [simulate(seed, lines, error_rates, noisy=noisy) for seed in seeds]
        runs, right = [runs for _, runs, _ in outcomes], sum(is_right for is_right, _, _ in outcomes)
        misled = sum(not is_right and answer.conclusion == "found" for is_right, _, answer in outcomes)
        print(f"| {name} | {right} of {len(seeds)} | {misled} | {median(runs):g} | {max(runs)} |", flush=True)


if __name__ == "__main__":
    main()
