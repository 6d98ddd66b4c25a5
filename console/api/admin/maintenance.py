"""What owners do to a whole store."""

from typing import Literal

from pydantic import BaseModel, Field

from console.api.previews import DryRun, Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import Body
from console.http.targets import Target
from memory.access.roles import Caller
from memory.history.extent import history_extent
from memory.ledger.models import Mode, Store
from memory.operations import prune
from memory.stores import lost_directory, modes
from memory.stores.upgrade import UpgradeLegacy
from memory.stores.verify.ledger_checks import Damage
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
    deep: bool = False
    repair: bool = False


class FindingOut(BaseModel):
    kind: str
    path: str
    detail: str


class VerifyOut(BaseModel):
    sound: bool
    findings: list[FindingOut]
    repaired: list[FindingOut]


class PruneIn(Previewable):
    older_than_days: int | None = Field(None, ge=0, description="Keep every text that held within this many days")
    keep: int | None = Field(None, ge=1, description="Keep this many of each memory's newest texts")
    thin: Literal["day", "week", "month"] | None = Field(None, description="Keep what held at the end of each")


class PruneOut(Planned):
    revisions: int
    memories: int
    stored_bytes: int
    spared: int = Field(description="Revisions that the rules would drop, but that something still refers to")
    data_version: int


class ReachOut(BaseModel):
    imported_revisions: int
    oldest_version: int | None
    cut_short: int = Field(description="Memories whose older history was dropped before the store got them")
    whole_from: int | None = Field(description="The version from which none of those lacks anything")
    without_history: int = Field(description="Memories that start at the first scan")


@routes.post("/upgrade", Target.STORE)
def upgrade_store(store: Store, caller: Caller, payload: DryRun) -> PathsOut:
    """Give every legacy file a version now."""
    plan = payload.execute(UpgradeLegacy(store), caller)
    return PathsOut(paths=plan.paths, data_version=plan.head, plan=plan.fingerprint)


@routes.post("/mode", Target.STORE)
def switch_mode(store: Store, caller: Caller, payload: ModeIn) -> ModeOut:
    """Switch between inline and observe. No past view changes."""
    plan = payload.execute(modes.SwitchMode(store, Mode(payload.mode)), caller)
    return ModeOut(**vars(plan), plan=plan.fingerprint)


@routes.post("/directory", Target.STORE)
def settle_directory(store: Store, caller: Caller, payload: DirectoryIn) -> PathsOut:
    """For a directory that is gone: write its files again from the ledger, or record them as deleted."""
    operation = lost_directory.RewriteDirectory if payload.action == "rewrite" else lost_directory.ConfirmLoss
    plan = payload.execute(operation(store), caller)
    return PathsOut(paths=plan.paths, data_version=plan.head, plan=plan.fingerprint)


@routes.post("/verify", Target.STORE)
def verify_store(store: Store, caller: Caller, payload: VerifyIn) -> VerifyOut:
    """Check the chains, the hashes, the files and the audit log. Only `repair` changes anything."""
    report = verify(store, by=caller, deep=payload.deep, repair=payload.repair)
    return VerifyOut(sound=not report.findings, findings=_listed(report.findings), repaired=_listed(report.repaired))


def _listed(findings: list[Damage]) -> list[FindingOut]:
    return [FindingOut(kind=finding.kind, path=finding.path, detail=finding.detail) for finding in findings]


@routes.post("/prune", Target.STORE)
def prune_store(store: Store, caller: Caller, payload: PruneIn) -> PruneOut:
    """Drop old texts for good. Reading one then answers 410."""
    thin = prune.Thinning(payload.thin) if payload.thin else None
    retention = prune.Retention(payload.older_than_days, payload.keep, thin)
    plan = payload.execute(prune.Prune(store, retention), caller)
    return PruneOut(
        plan=plan.fingerprint,
        revisions=plan.count,
        memories=len(plan.revisions),
        stored_bytes=plan.stored_bytes,
        spared=plan.spared,
        data_version=plan.head,
    )


@routes.get("/reach", Target.STORE)
def get_reach(store: Store, caller: Caller) -> ReachOut:
    """How far back the history that the store was filled with goes. For any role."""
    return ReachOut(**vars(history_extent(store, caller.visibility)))
