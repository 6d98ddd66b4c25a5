"""The sample's bisect, which finds the line that sent a payment to the wrong account."""

from console.sample.calendar import days_ago
from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.experiments.lifecycle import NewExperiment, finish_experiment, start_experiment, view_at
from memory.experiments.lines import Cause
from memory.experiments.models import Change, Conclusion, Kind, Stage, Verdict
from memory.experiments.trials import NewTrial, finish_trial, start_trial
from memory.ledger.models import Store
from memory.ledger.read.content import texts_of
from memory.ledger.read.views import whole_view
from memory.text.diff.edits import count_changed_lines
from memory.text.encoding import sha256

_MEI = Caller(Actor(ActorKind.SYSTEM, "mei"), Source.API, Role.AGENT)
_PATH, _FAULT = "shop/suppliers.md", "invoices are paid to"
_DAYS_AGO, _HOUR = 1, 18


def add_bisect(store: Store) -> None:
    """Record a search from the first session to the last. Its eval fails if the memory names the false account."""
    revisions = whole_view(store.main).revisions()
    of_the_shop = revisions.filter(path__startswith="shop/").order_by("data_version")
    good, *_, bad = of_the_shop.values_list("data_version", flat=True)
    versions = sorted({*revisions.filter(data_version__range=(good, bad)).values_list("data_version", flat=True)})
    first_bad = of_the_shop.filter(path=_PATH).latest("data_version").data_version
    trials = [(Stage.ENDS, good, 0, False), (Stage.ENDS, bad, 0, True)]
    low, high = 0, len(versions) - 1
    while high - low > 1:
        middle = (low + high) // 2
        trials.append((Stage.VERSIONS, versions[middle], 0, fails := versions[middle] >= first_bad))
        low, high = (low, middle) if fails else (middle, high)
    before, after = _texts_at(store, good), _texts_at(store, first_bad)
    changes = sum(sum(count_changed_lines(before.get(path, ""), after.get(path, ""))) for path in {*before, *after})
    # The lines of the first bad batch are applied last, and only one of them follows the cause.
    trials += [(Stage.LINES, good, changes - 1, True), (Stage.LINES, good, changes - 2, False)]
    trials += [(Stage.CONFIRMING, good, 1, True), (Stage.CONFIRMING, bad, 1, False)]

    with days_ago(store, _DAYS_AGO, _HOUR):
        request = NewExperiment(Kind.BISECT, "./evals/pay-the-right-account.sh", sha256(b"sample"), bad, good)
        experiment = start_experiment(store, request, by=_MEI)
    for minute, (stage, version, applied, fails) in enumerate(trials):
        with days_ago(store, _DAYS_AGO, _HOUR + minute / 60):
            new = NewTrial(stage, sha256(f"{version} {applied}".encode()), version, applied)
            trial, verdict = start_trial(experiment, new, by=_MEI), Verdict.BAD if fails else Verdict.GOOD
            finish_trial(experiment, trial.id, verdict, by=_MEI, seconds=40 + minute * 7 % 15)
    with days_ago(store, _DAYS_AGO, _HOUR + len(trials) / 60):
        causes = [Cause(_PATH, line, Change.ADDED) for line in after[_PATH].splitlines() if _FAULT in line]
        figures = {"first_bad_version": first_bad, "breaks_good": True, "repairs_bad": True}
        finish_experiment(experiment, Conclusion.FOUND, figures, causes, by=_MEI)


def _texts_at(store: Store, version: int) -> dict[str, str]:
    memories = list(view_at(store, version, _MEI).memories())
    texts = texts_of(memories)
    return {memory.path: texts[memory.id].decode() for memory in memories}
