"""Runs an experiment's trials, and records them on the server, from where an interrupted experiment resumes."""

import hashlib
import json
import os
import shlex
import sys
import threading
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any
from urllib.parse import quote

from pastview_client.command.experiments.evals import Eval, Run
from pastview_client.command.experiments.report import describe_run, quoted
from pastview_client.command.experiments.trials import OutOfBudget, Result, Trial
from pastview_client.command.server import Server
from pastview_client.command.sync.masking import mask_secrets
from pastview_client.transport import Transport

_LONGEST_COMMAND = 2000


class Experiment:
    """The server's record of an experiment, and the results that it has so far."""

    def __init__(self, server: Server, transport: Transport, evaluation: Eval, options: Namespace) -> None:
        self._server, self._transport, self._eval, self._options = server, transport, evaluation, options
        self._results: dict[str, Result] = {}
        self._reporting = threading.Lock()
        self.id = 0
        self._last_output = ""

    @property
    def runs(self) -> int:
        """How many runs have a result, including those from before an interruption."""
        return len(self._results)

    @property
    def page(self) -> str:
        return f"{self._server.url}/stores/{quote(self._transport.store, safe='')}/experiments/{self.id}"

    def start(self, identity: object, **about: Any) -> int:
        """Record a new experiment, or resume the unfinished one with the same identity and eval. Return its version."""
        evaluation = self._eval
        request = [identity, evaluation.command, os.getcwd(), evaluation.prefix, evaluation.threshold]
        record = self._transport.send_once(
            "POST",
            "experiments",
            key=hashlib.sha256(json.dumps(request).encode()).hexdigest(),
            command=mask_secrets(shlex.join(evaluation.command))[:_LONGEST_COMMAND],
            start_over=self._options.start_over,
            **about,
        )
        self.id = record["id"]
        trials = (item for page in self._transport.pages(self._route("trials"), limit=1000) for item in page["items"])
        self._results = {each["digest"]: Result(each["verdict"], each["score"]) for each in trials if each["verdict"]}
        if self._results:
            say(f"Resuming after {self.runs:,} runs. If the eval has changed since, add --start-over.")
        say(f"Experiment {self.id}: {self.page}")
        return int(record["data_version"])

    def run(self, trials: Sequence[Trial]) -> list[Result]:
        """Return the trials' results. Run only those that have none yet, as far as the budget allows."""
        new = list({trial.digest: trial for trial in trials if trial.digest not in self._results}.values())
        affordable = new[: max(self._options.budget - self.runs, 0)]
        with ThreadPoolExecutor(self._options.jobs) as pool:
            try:
                for future in as_completed([pool.submit(self._run_one, trial) for trial in affordable]):
                    future.result()
            except BaseException:
                self._eval.stopping.set()
                pool.shutdown(cancel_futures=True)
                raise
        if len(affordable) < len(new):
            raise OutOfBudget
        return [self._results[trial.digest] for trial in trials]

    def finish(self, **result: Any) -> None:
        self._transport.post(self._route("finish"), **result)

    def show_last_output(self) -> None:
        """Print the end of the last run's output, which may say why the eval does not work."""
        if self._last_output and not self._options.verbose:
            say(f"The last run printed:\n{quoted(self._last_output)}")

    def _run_one(self, trial: Trial) -> None:
        mixture, post = trial.mixture, self._transport.post
        files = [{"path": path, "text": text} for path, text in mixture.overlay.items()]
        about: dict[str, Any] = {"stage": trial.stage, "digest": trial.digest, "changes": mixture.changes}
        record = post(self._route("trials"), data_version=mixture.version, files=files, **about)
        variables = {
            "PASTVIEW_URL": self._server.url,
            "PASTVIEW_TOKEN": self._server.token,
            "PASTVIEW_STORE": self._transport.store,
            "PASTVIEW_TASK": str(record["task"]),
        }
        # A bisection repeats a trial to get an independent result, which a shared seed would prevent.
        if trial.stage in ("with", "without"):
            variables["PASTVIEW_SEED"] = str(trial.repetition)
        run = self._eval.run(mixture.files, variables)
        finish = self._route(f"trials/{record['id']}/finish")
        post(finish, timed_out=run.timed_out, seconds=run.seconds, **vars(run.result))
        self._report(trial, run)

    def _report(self, trial: Trial, run: Run) -> None:
        with self._reporting:
            self._results[trial.digest], self._last_output = run.result, run.output
            say(f"Run {self.runs}: {describe_run(trial, run)}")
            if self._options.verbose and run.output:
                say(quoted(run.output))

    def _route(self, rest: str) -> str:
        return f"experiments/{self.id}/{rest}"


def say(text: str) -> None:
    """Print progress. It goes to standard error, so that standard output has only the answer."""
    print(text, file=sys.stderr, flush=True)
