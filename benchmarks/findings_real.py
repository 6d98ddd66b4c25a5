"""Replays the real histories, and compares what the checks find in them with the model-written labels."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import HISTORIES, batches_of, chat_batches, print_table, progress
from benchmarks.in_process import processor_seconds
from benchmarks.memory_guard import guards
from benchmarks.planted import KINDS
from memory.ledger.models import Alert
from memory.text.encoding import sha256
from tests.support.bench import Bench
from tests.support.findings import check_all

LABELS = Path(__file__).with_name("findings.labels.json")
_SERIOUS, _PAIRS, _SAMPLE, _SEED = KINDS[:3], ("duplicate", "contradiction"), 50, 18


@dataclass(frozen=True)
class Alarm:
    kind: str
    places: tuple[tuple[str, str], ...]
    """The path and the text of each line that the alarm is about."""

    @property
    def key(self):
        """Return the alarm's name in the labels, which must copy no text."""
        places = sorted(f"{path}#{sha256(line.strip().encode())[:12]}" for path, line in self.places)
        return " ".join([self.kind, *places])


class Labels:
    """Whether each alarm is right. An alarm without a label is printed, so that someone can label it."""

    def __init__(self):
        self._right = json.loads(LABELS.read_text())

    def count(self, alarms):
        """Return how many of the alarms are labelled right (True), labelled wrong (False) or not labelled (None)."""
        for alarm in alarms:
            if alarm.key not in self._right:
                progress("\n    ".join([f"No label: {alarm.key}", *(repr(line[:400]) for _, line in alarm.places)]))
                self._right[alarm.key] = None
        return Counter(self._right[alarm.key] for alarm in alarms)


def replay(root, batches):
    """Replay a history, with the checks after each batch. Return every finding ever raised, and those still open."""
    root.mkdir()
    store, raised, seconds = Bench(root, mode="observe"), {}, 0
    findings = Alert.findings.filter(store=store.store).select_related("seen_in", "other_seen_in").order_by("id")

    def alarm_of(finding):
        places = [(finding.seen_in, finding.line), (finding.other_seen_in, finding.other_line)]
        lines = [(at.path, store.read(at.path, at.data_version).split("\n")[line - 1]) for at, line in places if at]
        return Alarm(finding.kind, tuple(lines))

    for batch in batches:
        store.commit(*batch["changes"])
        started = processor_seconds()
        check_all()
        seconds += processor_seconds() - started
        raised |= {each.id: alarm_of(each) for each in findings.filter(kind__in=_SERIOUS).exclude(id__in=list(raised))}
    still_open = findings.filter(id__in=[item["id"] for item in store.all("/findings")])
    counts = Counter(still_open.values_list("kind", flat=True))
    return list(raised.values()), [alarm_of(each) for each in still_open.filter(kind__in=_PAIRS)], counts, seconds


def guard_alarms(guard, batches):
    """Return the guard's alarms. Like a finding, one line of one file counts once, however many revisions have it."""
    alarms = {}
    for change in (change for batch in batches for change in batch["changes"] if change["op"] == "put"):
        path, text = change["path"], change["text"]
        if detectors := guard.alarms(path, text):
            own = [(name, line) for line in text.split("\n") for name in guard.alarms(path, line, only=detectors)]
            # A match across lines counts once for its file.
            own += [(name, "") for name in detectors if name not in dict(own)]
            alarms |= {(path, line.strip()): Alarm("guard", ((path, line),)) for _, line in own}
    return list(alarms.values())


def false_alarms(counts, revisions):
    unlabelled = f", {counts[None]} not labelled" if counts[None] else ""
    wrong = counts[False] + counts[None]
    return f"{wrong} of {counts.total()}{unlabelled}: {wrong / revisions * 1000:.1f} in 1,000"


def measure(folder, data):
    histories = {name: batches_of(data, name) for name in HISTORIES} | {"chats-zh": chat_batches(data)}
    labels, rows, open_rows, pairs = Labels(), [], [], []
    totals, all_revisions = defaultdict(Counter), 0
    for name, batches in histories.items():
        progress(f"Replaying {name}")
        serious, open_pairs, open_counts, seconds = replay(folder / name, batches)
        progress(f"Raised: {dict(Counter(alarm.kind for alarm in serious))}")
        revisions = sum(len(batch["changes"]) for batch in batches)
        alarms = {"Pastview": serious} | {guard.name: guard_alarms(guard, batches) for guard in guards()}
        counts = {checker: labels.count(own) for checker, own in alarms.items()}
        rows.append([name, f"{revisions:,}", *(false_alarms(each, revisions) for each in counts.values())])
        open_rows.append([name, *(open_counts[kind] for kind in KINDS), f"{seconds:.1f} s"])
        for checker, each in counts.items():
            totals[checker] += each
        all_revisions += revisions
        pairs += open_pairs
    rows.append(["All", f"{all_revisions:,}", *(false_alarms(each, all_revisions) for each in totals.values())])
    print_table(["False alarms", "Revisions", *totals], rows)
    print_table(["Open at the end", *KINDS, "Processor time"], open_rows)
    # Ranking by a seeded hash keeps most of the sample, and so its labels, when the rules change a little.
    sample = sorted(pairs, key=lambda alarm: random.Random(f"{_SEED} {alarm.key}").random())[:_SAMPLE]
    counts = {kind: labels.count([alarm for alarm in sample if alarm.kind == kind]) for kind in _PAIRS}
    rows = [[f"`{kind}`", each[True], each[False], each[None]] for kind, each in counts.items()]
    print_table([f"A sample of {len(sample)}", "Right", "Wrong", "Not labelled"], rows)
