"""Finds out which optional features a store uses, so that pages can put the others out of the way."""

from enum import StrEnum
from itertools import compress
from typing import Any

from django.db.models import Exists, QuerySet

from memory.access.roles import Caller, Permission
from memory.experiments.models import Experiment
from memory.ledger.models import Branch, Store
from memory.merging.models import Proposal
from memory.releases.models import StoredTrace
from memory.sync.machines import visible_machines
from memory.tasks.lifecycle import visible_tasks


class Feature(StrEnum):
    TASKS = "tasks"
    MACHINES = "machines"
    EXPERIMENTS = "experiments"
    PROPOSALS = "proposals"
    BRANCHES = "branches"
    SCHEMA = "schema"
    TRACES = "traces"


def used_features(store: Store, caller: Caller) -> frozenset[Feature]:
    """Return the features that the store uses. It takes one SQL statement.

    A caller who can't read the whole store gets every feature, since the true answer depends on other folders.
    """
    if caller.visibility.restricted or not caller.may(Permission.READ):
        return frozenset(Feature)
    rows: dict[Feature, QuerySet[Any]] = {
        Feature.TASKS: visible_tasks(store.main, by=caller),
        Feature.MACHINES: visible_machines(store.main, by=caller),
        Feature.EXPERIMENTS: Experiment.objects.filter(store=store),
        Feature.PROPOSALS: Proposal.objects.filter(store=store),
        Feature.BRANCHES: Branch.objects.filter(store=store, parent__isnull=False, deleted_at=None),
        Feature.TRACES: StoredTrace.objects.filter(store=store),
    }
    answers = Store.objects.filter(id=store.id).values_list(*map(Exists, rows.values())).first() or ()
    used = frozenset(compress(rows, answers))
    return used | {Feature.SCHEMA} if store.has_schema else used
