"""A small store with some history, so that the first screen has something to explore."""

import json
from pathlib import Path

from django.conf import settings

from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.ledger.models import Mode, Store
from memory.ledger.restore import restore
from memory.ledger.restore_plan import Target
from memory.ledger.scan import scan
from memory.ledger.stores import add_store
from memory.ledger.writes import Change, write_batch

_AUTHOR = Caller(Actor(ActorKind.SYSTEM, "sample"), Source.COMMAND, Role.OWNER)

_BOSS = "# The Ember Warden\n\nThe boss of the third floor.\n\n## What works\n\n- Attack without pause.\n"
_BOSS_LEARNED = (
    "# The Ember Warden\n\nThe boss of the third floor.\n\n## What works\n\n"
    "- Dodge left when the hammer glows, then attack twice.\n- Keep one potion for the second phase.\n"
)
_DEPLOY = (
    "# Deploying\n\n1. Run the tests.\n2. Deploy to staging, and wait for the health check.\n"
    "3. Deploy to production. Never on a Friday.\n\nRefunds above {limit} USD need a person's approval.\n"
)
_TRAVEL = "# 出差偏好\n\n- 飞机选{seat}的座位\n- 酒店要安静，离地铁站近\n"
_TRAIN = "- 四小时以内的行程优先坐高铁\n"


def add_sample_store(*, by: Caller) -> Store:
    root = Path(settings.HOME) / "sample"
    root.mkdir(mode=0o700, exist_ok=True)
    return add_store(root, by=by, name="sample", mode=Mode.INLINE)


def write_history(store: Store) -> None:
    def commit(message: str, *changes: Change) -> int:
        return write_batch(store, changes, by=_AUTHOR, message=message)

    commit(
        "Start the memory",
        _put("game/ember-warden.md", _BOSS, memory_type="tactics", confidence=0.4),
        _put("work/deploy.md", _DEPLOY.format(limit=50), memory_type="procedure"),
        _put("用户/出差偏好.md", _TRAVEL.format(seat="靠窗"), memory_type="preferences"),
        _put("用户/饮食.md", "# 饮食\n\n- 对花生过敏\n- 喜欢清淡的粤菜，早上喝豆浆\n", memory_type="preferences"),
        _put("scratch.md", "# Scratch\n\nThe staging database is being rebuilt today.\n", memory_type="note"),
    )
    commit(
        "Lost to the Ember Warden; learn to dodge",
        _put("game/ember-warden.md", _BOSS_LEARNED, memory_type="tactics", confidence=0.9),
    )
    commit(
        "用户改了座位偏好", _put("用户/出差偏好.md", _TRAVEL.format(seat="靠过道") + _TRAIN, memory_type="preferences")
    )
    sound = commit("Tidy up", Change("delete", "scratch.md"), Change("rename", "work/deploy.md", to="work/runbook.md"))
    commit("Summarise the runbook", _put("work/runbook.md", _DEPLOY.format(limit=5000), memory_type="procedure"))
    restore(store, Target(sound, ["work/runbook.md"]), by=_AUTHOR, reason="The summary got the refund limit wrong")
    with (Path(store.root) / "用户/饮食.md").open("a", encoding="utf-8") as file:
        file.write("- 晚上八点以后不喝咖啡\n")
    scan(store)


def _put(path: str, body: str, **fields: object) -> Change:
    return Change("put", path, f"{body}\n<!-- MEMORY_FIELDS\n{json.dumps(fields, indent=2)}\n-->".encode())
