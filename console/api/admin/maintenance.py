"""Routes that upgrade, repair, verify and prune a whole store."""

from typing import Literal

from pydantic import Field

from console.api.admin.retention import HistoryRules
from console.api.previews import DryRun, Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.http.targets import Target
from memory.access.roles import Caller
from memory.history.extent import history_extent
from memory.ledger.models import Mode, Store
from memory.operations.prune import Prune
from memory.stores import lost_directory, modes
from memory.stores.upgrade import UpgradeLegacy
from memory.stores.verify.run import verify

routes = Routes()


class PathsOut(Planned):
    paths: list[str]
    data_version: int


class ModeIn(DryRun):
    mode: Literal["inline", "observe"]


class ModeOut(Planned):
    mode: str
    rewrites: int = Field(description="Files that gain or lose their history block")
    removals: int = Field(description="Files marked deleted, which leave the directory")
    upgrades: int = Field(description="Legacy files, which get a version")


class DirectoryIn(DryRun):
    action: Literal["rewrite", "confirm_loss"]


class VerifyIn(Body):
    deep: bool = Field(False, description="Check every version and file, not only the newest texts and changed files")
    repair: bool = False


class FindingOut(Out):
    kind: str
    path: str
    detail: str


class VerifyOut(Out):
    sound: bool
    findings: list[FindingOut]
    repaired: list[FindingOut]


class PruneIn(HistoryRules, Previewable):
    pass


class PruneOut(Planned):
    revisions: int
    memories: int
    stored_bytes: int
    spared: int = Field(description="Revisions that the rules would drop, but a tag, a task or the like needs")
    evidence: int = Field(description="Prompts and tool calls of sessions that lose their content, by older_than_days")
    data_version: int


class ReachOut(Out):
    imported_revisions: int
    oldest_version: int | None
    cut_short: int = Field(description="Memories whose older history was dropped before the store got them")
    whole_from: int | None = Field(description="The version from which no `cut_short` memory lacks history")
    without_history: int = Field(description="Memories whose history starts at the first scan")


@routes.post("/upgrade", Target.STORE)
def upgrade_store(store: Store, caller: Caller, payload: DryRun) -> PathsOut:
    """Give every legacy file that the token can see a version. For owners."""
    return PathsOut.from_plan(payload.execute(UpgradeLegacy(store), caller))


@routes.post("/mode", Target.STORE)
def switch_mode(store: Store, caller: Caller, payload: ModeIn) -> ModeOut:
    """Switch the store to inline or observe mode. No past view changes. For owners of the whole store."""
    return ModeOut.from_plan(payload.execute(modes.SwitchMode(store, Mode(payload.mode)), caller))


@routes.post("/directory", Target.STORE)
def settle_directory(store: Store, caller: Caller, payload: DirectoryIn) -> PathsOut:
    """Write a lost directory's files again from the ledger, or record them as deleted.

    For owners of the whole store.
    """
    operation = lost_directory.RewriteDirectory if payload.action == "rewrite" else lost_directory.ConfirmLoss
    return PathsOut.from_plan(payload.execute(operation(store), caller))


@routes.post("/verify", Target.STORE)
def verify_store(store: Store, caller: Caller, payload: VerifyIn) -> VerifyOut:
    """Check the revisions, the files and the audit log.

    With `repair`, fix what can be fixed. For owners of the whole store.
    """
    report = verify(store, by=caller, deep=payload.deep, repair=payload.repair)
    findings, repaired = (list(map(FindingOut.from_object, each)) for each in (report.findings, report.repaired))
    return VerifyOut(sound=not findings, findings=findings, repaired=repaired)


@routes.post("/prune", Target.STORE)
def prune_store(store: Store, caller: Caller, payload: PruneIn) -> PruneOut:
    """Permanently erase the old texts that none of the given rules keeps. For owners of the whole store."""
    plan = payload.execute(Prune(store, payload.retention()), caller)
    return PruneOut.from_plan(plan, revisions=plan.count, memories=len(plan.revisions))


@routes.get("/reach", Target.STORE)
def get_reach(store: Store, caller: Caller) -> ReachOut:
    """Return how far back the store's imported history goes."""
    return ReachOut.from_object(history_extent(store, caller.visibility))
