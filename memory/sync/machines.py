"""Keeps the list of the machines that sync with a store, and works out how far behind each one is."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.queries import readable_folders_within
from memory.access.roles import ActorKind, Caller, Permission
from memory.core.errors import NotFound
from memory.ledger.models import Ref
from memory.merging.models import State
from memory.merging.proposals.lifecycle import visible_proposals
from memory.sync import queries
from memory.sync.models import Machine
from memory.sync.push import is_held
from memory.sync.rounds import SyncAnswer, SyncRequest
from memory.tasks.lifecycle import visible_tasks
from memory.tasks.models import SESSION, Task
from memory.tasks.sessions.recording import storable_name
from memory.text.encoding import printable, sha256

LISTED_FOR = timedelta(days=30)
"""How long a machine stays listed after its last sync. Containers get new names, and rarely say that they leave."""


@dataclass(frozen=True)
class MachineState:
    machine: Machine
    behind: int
    """How many changes it lacks, of those in its folder that its token may read."""
    behind_since: int | None
    """The version of the oldest change that it lacks."""
    open_proposals: list[int]

    @property
    def branch_name(self) -> str:
        """The name of its branch, or "" for main."""
        return self.machine.branch.name if self.machine.branch.parent_id else ""

    @property
    def token_ended(self) -> bool:
        """Whether its token was revoked or has expired, so that it can't catch up."""
        token = self.machine.token
        return token is not None and bool(token.revoked_at or (token.expires_at and token.expires_at <= timezone.now()))


def note_sync(ref: Ref, request: SyncRequest, answer: SyncAnswer, *, by: Caller) -> None:
    """Record that a machine got this answer or, if the machine is leaving, remove it from the list."""
    key = sha256(json.dumps([by.actor.reference, request.machine, answer.prefix]).encode())
    if request.leaving:
        for machine in Machine.objects.filter(branch=ref.branch_id, key=key):
            _remove(machine, by)
        return
    held = {result.change.proposal_id for result in answer.results if result.change and is_held(result.change)}
    machine = Machine(
        store_id=ref.store.id,
        branch_id=ref.branch_id,
        key=key,
        name=request.machine,
        agent=storable_name(request.agent),
        prefix=answer.prefix,
        read_prefixes=list(by.visibility.narrow(answer.prefix).prefixes),
        actor=by.actor.name,
        actor_reference=by.actor.reference,
        token_id=by.actor.id if by.actor.kind == ActorKind.TOKEN else by.personal_token_id,
        data_version=answer.version or 0,
        proposals=sorted({*request.proposals, *held} - answer.decided.keys()),
        last_seen_at=timezone.now(),
    )
    # The store or the token's user may have been deleted since the request began.
    with suppress(IntegrityError):
        queries.save_machine(machine)


def visible_machines(ref: Ref, name: str = "", *, by: Caller) -> QuerySet[Machine]:
    """Return the machines whose whole folder the caller may read, the most recently seen first.

    `name` is a part of the machine's name, in any letter case. For main, the machines of every branch are included,
    unless the caller is restricted to folders, since a branch's name may identify a person.
    """
    by.require(Permission.READ)
    by.require_ref(ref.branch_id)
    machines = Machine.objects.filter(store=ref.store, branch__deleted_at=None).select_related("branch", "token")
    for given, condition in (
        (ref.branch or by.visibility.restricted, Q(branch=ref.branch_id)),
        (by.visibility.restricted, readable_folders_within(by.visibility)),
        (name, Q(name__icontains=printable(name))),
    ):
        machines = machines.filter(condition) if given else machines
    return machines.order_by("-last_seen_at", "-id")


def states_of(ref: Ref, machines: Sequence[Machine], *, by: Caller) -> list[MachineState]:
    """Return what each of the machines lacks and waits for. They must come from `visible_machines`."""
    missed = queries.missed_changes([machine.id for machine in machines])
    awaited = {key for machine in machines for key in machine.proposals}
    proposals = visible_proposals(ref.store, by).filter(id__in=awaited, state=State.OPEN)
    still_open = set(proposals.values_list("id", flat=True))
    states = []
    for machine in machines:
        behind, since = missed.get(machine.id, (0, None))
        states.append(MachineState(machine, behind, since, [key for key in machine.proposals if key in still_open]))
    return states


def latest_sessions(ref: Ref, machines: Sequence[Machine], *, by: Caller) -> dict[int, Task]:
    """Return, by machine id, the newest visible session of each machine's actor and agent, in any of its folders."""
    same = ("machine", "actor", "agent")
    sessions = visible_tasks(ref, by=by).filter(SESSION, machine__in={machine.name for machine in machines})
    newest = {(t.machine, t.actor, t.agent): t for t in sessions.order_by(*same, "-id").distinct(*same)}
    return {m.id: task for m in machines if (task := newest.get((m.name, m.actor, m.agent)))}


def remove_machine(ref: Ref, machine_id: int, *, by: Caller) -> MachineState:
    """Remove a machine from the list until it syncs again. Only an owner may remove another's machine."""
    machine = visible_machines(ref, by=by).filter(id=machine_id).first()
    if machine is None:
        raise NotFound("There is no machine with the id {machine_id}.", machine_id=machine_id)
    if machine.actor_reference != by.actor.reference:
        by.require_whole_store(Permission.MANAGE)
    [state] = states_of(ref, [machine], by=by)
    _remove(machine, by)
    return state


@transaction.atomic
def _remove(machine: Machine, by: Caller) -> None:
    if Machine.objects.filter(id=machine.id).delete()[0]:
        audit.note(audit.Action.MACHINE_REMOVE, by, machine.store_id, name=machine.name, prefix=machine.prefix)


def remove_absent_machines() -> None:
    """Delete the rows of the machines that have not synced for `LISTED_FOR`."""
    Machine.objects.filter(last_seen_at__lte=timezone.now() - LISTED_FOR).delete()
