"""Checks the home, the database, the processes, the models and the access settings."""

import os
import resource
import time
from collections.abc import Iterator

from django.conf import settings
from django.core import checks

from console.database import requirements
from console.database.prepare import check_vectors, connect, pending_migrations
from console.database.presence import key_fingerprint, running_processes, web_key_fingerprints
from console.database.requirements import BACKGROUND_CONNECTIONS, WORKER_CONNECTIONS, setting
from console.doctor.findings import Finding, fault, ok, warning
from console.doctor.jobs import check_jobs
from console.doctor.sso import check_sso
from console.doctor.stores import check_flock, check_space, check_store
from console.home import make_home
from memory.access.users import owner_exists
from memory.core.errors import PastviewError
from memory.core.limits import LIMITS
from memory.jobs.registry import Part
from memory.ledger.stores import all_stores
from memory.search.embedding import local_model
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.reranking.reranker import RERANKER_MODEL, reranker
from memory.webhooks.models import Webhook

# A server does not announce its number of web workers, so the default is assumed.
_ASSUMED_WORKERS = 2
_OLDEST_SAFE_PGVECTOR = (0, 8, 4)
_MAX_SKEW_SECONDS = 2
_EFFECT_IF_MISSING = {
    Part.WATCHER: "outside edits are not recorded",
    Part.WORKER: "nothing is embedded, replayed or sent to webhooks",
}


def examine() -> Iterator[Finding]:
    if os.environ.get("PASTVIEW_URL"):
        yield ok("home", f"This command is local: it examines {settings.HOME}, and ignores PASTVIEW_URL.")
    try:
        yield from check_space("home", make_home(settings.HOME))
        yield from check_flock("locks", settings.LOCK_ROOT, "Set PASTVIEW_LOCK_ROOT to a folder on another volume.")
        connect()
        yield from _check_database()
        if pending := pending_migrations():
            if cause := requirements.schema_fault() or requirements.pgvector_fault():
                yield fault("database", cause)
            yield warning("database", f"{pending} migrations are pending. Run any other command, then try again.")
            return
        check_vectors()
    except PastviewError as error:
        yield fault("start", error.detail)
        return
    running = [part for process in running_processes() for part in process.parts]
    yield from _check_processes(running)
    yield from check_jobs(running)
    yield from _check_model()
    yield from _check_access()
    if settings.SSO:
        yield from check_sso(settings.SSO)
    for webhook in Webhook.objects.filter(store=None).exclude(error=""):
        yield warning("stores", f"The webhook to {webhook.host} fails. {webhook.error}")
    if not (stores := list(all_stores())):
        yield warning("stores", "There is none yet. Add one with: pastview store add DIR")
    for store in stores:
        yield from check_store(store)


def _check_database() -> Iterator[Finding]:
    if cause := requirements.server_fault():
        yield fault("database", cause)
    else:
        kind = "external" if settings.DATABASE_URL else "embedded"
        yield ok("database", f"PostgreSQL {requirements.postgres_version()}, {kind}")
    if (version := requirements.pgvector_version()) and version < _OLDEST_SAFE_PGVECTOR:
        yield warning(
            "database",
            f"It has pgvector {'.'.join(map(str, version))}, in which a vacuum can damage a large store's vector "
            "index. Install 0.8.4 or newer, then run ALTER EXTENSION vector UPDATE.",
        )
    for name in ("fsync", "synchronous_commit"):
        if setting(name) == "off":
            yield fault("database", f"{name} is off, so a crash can lose acknowledged writes. Turn it on.")
    if requirements.is_standby():
        yield fault("database", "It is a read-only standby. Point PASTVIEW_DATABASE_URL at the primary.")
    skew = requirements.clock() - time.time()
    if abs(skew) > _MAX_SKEW_SECONDS:
        yield warning("clock", f"It is {abs(skew):.0f} s from the database's clock, which skews versions. Run NTP.")


def _check_processes(running: list[str]) -> Iterator[Finding]:
    if not running:
        yield warning("processes", "None is running. Start one with: pastview serve")
        return
    yield ok("processes", ", ".join(f"{part}: {running.count(part)}" for part in Part))
    for part, effect in _EFFECT_IF_MISSING.items():
        if part not in running:
            yield warning("processes", f"No {part} is running, so {effect}. Start: pastview serve --only {part}")
    allowed, workers = requirements.max_connections(), _ASSUMED_WORKERS * running.count(Part.WEB)
    needed = BACKGROUND_CONNECTIONS * len(running_processes()) + WORKER_CONNECTIONS * workers
    if allowed < needed:
        yield warning("database", f"max_connections is {allowed}, and under load {needed} may be needed. Raise it.")
    if len(keys := web_key_fingerprints()) > 1:
        yield fault("processes", "The servers' secret keys differ, so logins break. Share one PASTVIEW_SECRET_KEY.")
    elif keys - {key_fingerprint()}:
        yield warning(
            "processes",
            "The secret key here differs from the running servers', so logins would break on a server that is "
            "started here. Give it their PASTVIEW_SECRET_KEY.",
        )
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard != resource.RLIM_INFINITY and hard < LIMITS.changes:
        yield warning("open files", f"The hard limit of {hard:,} is too low for the largest batch. Raise it.")


def _check_model() -> Iterator[Finding]:
    missing = "The model is not downloaded yet. A server does that at its start, if it can reach the model hub."
    if not embedder.enabled:
        yield ok("search", "By words only")
    elif embedder.is_local:
        yield ok("search", embedder.name) if local_model.MODEL.is_downloaded else warning("search", missing)
    else:
        try:
            yield ok("search", embedder.check().name)
        except EncoderFailed as reason:
            yield fault("search", f"Only words are searched, because {reason}. Check the PASTVIEW_EMBEDDING variables.")
    if reranker.enabled:
        yield ok("reranker", RERANKER_MODEL.name) if RERANKER_MODEL.is_downloaded else warning("reranker", missing)


def _check_access() -> Iterator[Finding]:
    if not owner_exists():
        yield warning("access", "The console has no owner. Run: pastview user create NAME --role owner")
    for root in settings.STORE_ROOTS:
        if not root.is_dir():
            yield warning("access", f"PASTVIEW_STORE_ROOTS names {root}, which is not a directory.")
    if settings.BEHIND_TLS:
        problems = checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
        yield from [warning("access", str(problem.msg)) for problem in problems] or [ok("access", settings.PUBLIC_URL)]
    elif settings.NAMED_HOSTS:
        yield warning("access", "Passwords and tokens may travel unencrypted. Set an https PASTVIEW_PUBLIC_URL.")
    if settings.USER_HEADER and any(network.prefixlen == 0 for network in settings.TRUSTED_PROXIES):
        yield fault("access", "PASTVIEW_TRUSTED_PROXIES has every address, so anyone can sign in as anyone. Narrow it.")
