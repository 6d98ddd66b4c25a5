"""Routes for the machines that sync folders with a store."""

from datetime import datetime

from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import BranchParameters, Out
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import Page
from memory.ledger.models import Ref, Store
from memory.sync import machines

routes = Routes()


class MachineListParameters(RowListParameters, BranchParameters):
    name: str = Field("", description="A part of the machine's name, in any letter case")


class MachineItem(Out):
    id: int
    name: str
    agent: str = Field(description="Empty for a folder that is only synced")
    prefix: str
    branch: str
    actor: str
    last_seen_at: datetime
    data_version: int = Field(description="It was sent every change up to this version")
    behind: int = Field(description="How many changes it lacks, of those under its prefix that it may read")
    behind_since: int | None = Field(description="The version of the oldest change that it lacks")
    open_proposals: list[int] = Field(description="The proposals for whose decision it waits")
    token_ended: bool = Field(description="Its token was revoked or has expired")

    @classmethod
    def of(cls, state: machines.MachineState) -> "MachineItem":
        return cls.from_object(
            state.machine,
            branch=state.machine.branch.name,
            behind=state.behind,
            behind_since=state.behind_since,
            open_proposals=state.open_proposals,
            token_ended=state.token_ended,
        )


class MachineList(PageOut[MachineItem]):
    pass


@routes.get("/machines", Target.REF)
def list_machines(ref: Ref, caller: Caller, query: Query[MachineListParameters]) -> MachineList:
    """List the machines that synced in the last 30 days, newest first, with one item for each synced prefix."""
    listed = query.newest_first(machines.visible_machines(ref, query.name, by=caller))
    return MachineList.of(Page(machines.states_of(ref, listed.items, by=caller), listed.next), MachineItem.of)


@routes.delete("/machines/{machine_id}", Target.STORE)
def remove_machine(store: Store, caller: Caller, machine_id: int) -> MachineItem:
    """Remove a machine from the list until it syncs again. For its own actor, and for owners of the whole store."""
    return MachineItem.of(machines.remove_machine(store.main, machine_id, by=caller))
