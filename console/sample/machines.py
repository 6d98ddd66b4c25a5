"""Made-up machines, which report sessions through folder sync as real ones do."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from console.sample.calendar import days_ago
from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.ledger.models import Store
from memory.ledger.read.content import texts_of
from memory.ledger.read.views import head_of, whole_view
from memory.ledger.write.backdating import backdated
from memory.sync.exchange import sync_folder
from memory.sync.push import LocalEdit
from memory.sync.rounds import SyncRequest
from memory.tasks.models import StepKind
from memory.tasks.sessions.recording import SessionEvent
from memory.text import versions
from memory.text.encoding import sha256

_BETWEEN_STEPS = timedelta(seconds=23)


class SampleMachine:
    def __init__(self, store: Store, name: str, *, agent: str, actor: str, prefix: str) -> None:
        self.store, self.prefix, self._name, self._agent = store, prefix, name, agent
        self._by = Caller(Actor(ActorKind.SYSTEM, actor), Source.API, Role.AGENT)

    @contextmanager
    def session(self, days: int, hour: float, prompt: str) -> Iterator["SampleSession"]:
        """Yield a session that began with `prompt` so many days ago, and send it when the block ends."""
        with days_ago(self.store, days, hour) as started:
            session = SampleSession(self, started, prompt)
            yield session
            session.add(StepKind.END)
            with backdated(self.store, versions.from_time(session.time)):
                self.sync(events=session.events, edits=session.edits)

    def sync(self, **contents: Any) -> None:
        ref = self.store.main
        request = SyncRequest(self._name, self.prefix, head_of(ref), 0, agent=self._agent, **contents)
        sync_folder(ref, request, by=self._by)


class SampleSession:
    """One conversation, which may change each file once."""

    def __init__(self, machine: SampleMachine, started: datetime, prompt: str) -> None:
        self.id, self.time, self._prefix = str(uuid4()), started, machine.prefix
        self.events: list[SessionEvent] = []
        self.edits: list[LocalEdit] = []
        memories = whole_view(machine.store.main).memories(prefix=machine.prefix).select_related("memory")
        self._heads = {head.path: head for head in memories}
        texts = texts_of(self._heads.values())
        self._texts = {path: texts[head.id] for path, head in self._heads.items()}
        loaded = [(path, sha256(text)) for path, text in self._texts.items() if path.endswith(("MEMORY.md", "USER.md"))]
        self.add(StepKind.START, text="startup", reads=loaded)
        self.add(StepKind.PROMPT, text=prompt)

    def add(self, kind: StepKind, **fields: Any) -> str:
        """Add an event, and return its id, which is also that of a tool's call."""
        self.time += _BETWEEN_STEPS
        event_id = f"call-{len(self.events)}"
        self.events.append(SessionEvent(event_id, self.id, kind, self.time, call=event_id, **fields))
        return event_id

    def call(self, tool: str, arguments: str, result: str) -> None:
        urls = [word for word in f"{arguments} {result}".split() if word.startswith("https://")]
        self.add(StepKind.TOOL, tool=tool, text=arguments, result=result, urls=urls)

    def append(self, name: str, *lines: str) -> None:
        """Add lines to a file of the machine's folder, or create it."""
        base = self._texts.get(self._prefix + name)
        call = self.add(StepKind.TOOL, tool="Write" if base is None else "Edit", text=name)
        self._edit(name, name, (base or b"") + "".join(f"{line}\n" for line in lines).encode(), call)

    def replace(self, name: str, old: str, new: str) -> None:
        text = self._texts[self._prefix + name].replace(old.encode(), new.encode())
        self._edit(name, name, text, self.add(StepKind.TOOL, tool="Edit", text=name))

    def move(self, name: str, to: str) -> None:
        call = self.add(StepKind.TOOL, tool="Bash", text=f"mv {name} {to}")
        self._edit(name, to, self._texts[self._prefix + name], call)

    def _edit(self, name: str, to: str, text: bytes, call: str) -> None:
        path = self._prefix + name
        head, base = self._heads.get(path), self._texts.get(path)
        uid, version = (head.memory.uid, head.data_version) if head else (None, None)
        edit = LocalEdit(uuid4().hex, path, self._prefix + to, base, text, uid, version, self.time, self.id, call)
        self.edits.append(edit)
