"""A small store with some history, so that the first screen has something to explore."""

import json
from dataclasses import replace
from pathlib import Path

from django.conf import settings

from console.sample.calendar import FIRST_DAY, days_ago
from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.branches.exchange import propose_branch
from memory.branches.lifecycle import create_branch
from memory.ledger.models import Mode, Store, WatchPeriod
from memory.ledger.read.views import PRESENT
from memory.ledger.stores import add_store
from memory.ledger.write.provenance import Origin
from memory.ledger.write.requests import ChangeRequest
from memory.operations.base import execute
from memory.operations.restore import Restore, RestoreTarget
from memory.search.query.candidates import Filters
from memory.search.query.modes import SearchMode
from memory.stores.importers.first_scan import first_scan
from memory.tasks.lifecycle import NewTask, finish_task, start_task
from memory.tasks.models import StepKind, Task, TaskOutcome
from memory.tasks.reads.tracking import tracked_read, tracked_search
from memory.tasks.writes.submit import submit_batch
from memory.text import versions

AUTHOR = Caller(Actor(ActorKind.SYSTEM, "sample"), Source.COMMAND, Role.OWNER)
_PLAYER = Caller(Actor(ActorKind.SYSTEM, "game-agent"), Source.COMMAND, Role.AGENT)

_BOSS = "# The Ember Warden\n\nThe boss of the third floor.\n\n## What works\n\n- {tactic}\n"
_DODGE = "# Dodging\n\nDodge left when the Ember Warden's hammer glows, then attack twice.\n"
_DEPLOY = (
    "# Deploying\n\n1. Run the tests.\n2. Deploy to staging, and wait for the health check.\n"
    "3. Deploy to production. Never on a Friday.\n\nRefunds above {limit} USD need a person's approval.\n"
)
_TRAVEL = "# 出差偏好\n\n- 飞机选{seat}的座位\n- 酒店要安静，离地铁站近\n"
_TRAIN = "- 四小时以内的行程优先坐高铁\n"


def add_sample_store(*, by: Caller) -> Store:
    root = Path(settings.HOME) / "sample"
    root.mkdir(mode=0o700, exist_ok=True)
    store = add_store(root, by=by, name="sample", mode=Mode.INLINE)
    with days_ago(store, FIRST_DAY, 9):
        first_scan(store)
    # No other program has had the directory, so the past views lack no outside edit.
    WatchPeriod.objects.create(store=store, start=store.first_scan_version or 0, until=versions.now())
    return store


def write_history(store: Store) -> None:
    """Write the sample's first week, which shows tasks, a restore, derived memories and a branch."""

    def commit(days: int, message: str, *changes: ChangeRequest) -> int:
        with days_ago(store, days):
            return submit_batch(store.main, changes, by=AUTHOR, message=message).data_version

    commit(
        FIRST_DAY,
        "Start the memory",
        _put("game/ember-warden.md", _BOSS.format(tactic="Attack without pause."), memory_type="tactics"),
        _put("work/deploy.md", _DEPLOY.format(limit=50), memory_type="procedure"),
        _put("用户/出差偏好.md", _TRAVEL.format(seat="靠窗"), memory_type="preferences"),
        _put("用户/饮食.md", "# 饮食\n\n- 对花生过敏\n- 喜欢清淡的粤菜，早上喝豆浆\n", memory_type="preferences"),
        _put("scratch.md", "# Scratch\n\nThe staging database is being rebuilt today.\n", memory_type="note"),
    )
    with days_ago(store, 27, 21):
        _add_game_tasks(store)
    travel = _put("用户/出差偏好.md", _TRAVEL.format(seat="靠过道") + _TRAIN, memory_type="preferences")
    commit(26, "用户改了座位偏好", travel)
    before_mistake = commit(
        25,
        "Tidy up",
        ChangeRequest("delete", "scratch.md"),
        ChangeRequest("rename", "work/deploy.md", to="work/runbook.md"),
    )
    commit(24, "Summarise the runbook", _put("work/runbook.md", _DEPLOY.format(limit=5000), memory_type="procedure"))
    with days_ago(store, 23, 8.5):
        restore = Restore(store.main, RestoreTarget(before_mistake, ["work/runbook.md"]))
        execute(restore, by=AUTHOR, reason="The summary got the refund limit wrong")
    with days_ago(store, 23, 14):
        _add_wrong_fact_and_branch(store)


def _add_game_tasks(store: Store) -> None:
    """Add the tasks of an agent that loses, learns to dodge, and wins. A conflicting lesson becomes a proposal."""

    def fight(number: int, query: str) -> Task:
        task = start_task(store, NewTask(f"Fight the Ember Warden, try {number}", group="ember-warden"), by=_PLAYER)
        with tracked_read(store.main, _PLAYER, PRESENT, task.id, StepKind.SEARCH, query) as context:
            tracked_search(context, query, mode=SearchMode.WORDS, filters=Filters("game/"), limit=3)
        return task

    def learn(task: Task, message: str, tactic: str, *more: ChangeRequest) -> None:
        boss = _put("game/ember-warden.md", _BOSS.format(tactic=tactic), memory_type="tactics")
        submit_batch(store.main, [boss, *more], by=_PLAYER, message=message, task_id=task.id)

    first, second = (finish_task(fight(n, "Ember Warden"), TaskOutcome.FAILURE, by=_PLAYER) for n in (1, 2))
    dodge = _put("game/dodge.md", _DODGE, memory_type="tactics", confidence=0.9)
    learn(first, "Lost to the Ember Warden; learn to dodge", "Wait for the hammer, and [dodge](dodge.md).", dodge)
    learn(second, "Lost to the Ember Warden; bring potions", "Attack without pause, and drink a potion at half health.")
    for number in (3, 4, 5):
        finish_task(fight(number, "Ember Warden"), TaskOutcome.SUCCESS, by=_PLAYER)
    finish_task(fight(6, "third floor"), TaskOutcome.FAILURE, by=_PLAYER)


def _add_wrong_fact_and_branch(store: Store) -> None:
    """Add a wrong fact and memories derived from it, to try a rollback on, and a branch to review."""

    def learn(write: ChangeRequest, message: str, *sources: str, **source: str) -> None:
        change = replace(write, origin=Origin(source, derived_from=sources))
        submit_batch(store.main, [change], by=AUTHOR, message=message)

    plan = "# The team's week\n\n- Monday: planning.\n"
    learn(_put("work/week.md", plan), "Note the team's week")
    office = _put("work/office.md", "# Office\n\nThe office moves to Harbour Street in May.\n")
    learn(office, "Heard of a move", conversation="chat-17")
    commute = _put("work/commute.md", "# Commute\n\nTake the ferry to Harbour Street.\n")
    learn(commute, "Plan the commute", "work/office.md")
    learn(_put("work/week.md", plan + "- Friday: catch the early ferry.\n"), "Add the ferry", "work/commute.md")
    on_branch = store.ref(create_branch(store, "stricter-deploys", by=AUTHOR))
    stricter = _DEPLOY.format(limit=50).replace("on a Friday", "on a Friday or before a holiday")
    change, message = _put("work/runbook.md", stricter, memory_type="procedure"), "No deploys before holidays"
    submit_batch(on_branch, [change], by=AUTHOR, message=message)
    propose_branch(on_branch, by=AUTHOR, message=message)


def _put(path: str, body: str, **fields: object) -> ChangeRequest:
    if not fields:
        return ChangeRequest("put", path, body.encode())
    return ChangeRequest("put", path, f"{body}\n<!-- MEMORY_FIELDS\n{json.dumps(fields, indent=2)}\n-->".encode())
