import gc
import os
import shutil
import tempfile
from contextlib import closing
from ipaddress import ip_network
from pathlib import Path

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.db import connection
from django.template import Template
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from memory.access.models import Grant
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.reranking.reranker import RerankerFailed, reranker
from tests.support.bench import Bench
from tests.support.endpoint import ChatEndpoint, Endpoint, WordVectors
from tests.support.fork_server import ForkServer
from tests.support.postgres import Postgres
from tests.support.processes import COMMAND, UNSYNCED, Home, find_browser
from tests.support.receiver import Receiver
from tests.support.requirements import cannot_run

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


_render_template = Template._render


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings, django_db_blocker):
    """No test cuts the power, so neither this process nor its database waits for the disk."""
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        for name in UNSYNCED:
            cursor.execute(f"ALTER SYSTEM SET {name} = off")
        cursor.execute("SELECT pg_reload_conf()")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="session", autouse=True)
def _plain_templates(django_test_environment):
    """Django's test client copies the context of every template that is rendered, and no test looks at those."""
    Template._render = _render_template


@pytest.fixture
def transactional_db(django_db_setup, django_db_blocker):
    """As pytest-django's, with real commits, but emptied by DELETE, which is much quicker for small tables.

    The connection stays open, with its prepared statements.
    """
    with django_db_blocker.unblock():
        yield
        connection.close_if_unusable_or_obsolete()
        deletes = [f"DELETE FROM {table}" for table in connection.introspection.django_table_names()]
        with connection.cursor() as cursor:
            cursor.execute("; ".join(["SET LOCAL session_replication_role = replica", *deletes]))
            cursor.execute("SELECT pg_advisory_unlock_all()")


@pytest.fixture
def make_bench(transactional_db, tmp_path_factory):
    def make(files=None, root=None, **options):
        return Bench(root or tmp_path_factory.mktemp("store"), files, **options)

    return make


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.fixture(params=["inline", "observe"])
def either_bench(request, make_bench):
    return make_bench(mode=request.param)


@pytest.fixture
def log_in(transactional_db):
    def logged_in(role, store_id=None, name="", **folders):
        user = User.objects.create_user(name or f"{role}-{store_id}", password="correct horse")
        Grant.objects.create(user=user, role=role, store_id=store_id, **folders)
        client = Client()
        client.force_login(user)
        return client

    return logged_in


@pytest.fixture
def owner(log_in):
    return log_in("owner")


# `make test-fast` leaves these out: they start processes, replay releases, or walk every route, fault or history.
SLOW = [
    "system/test_real_history.py",
    "test_fuzzing.py::test_the_api_with_schemathesis",
    "test_every_route.py",
    "system/",
    "test_fuzzing.py",
    "test_query_counts.py",
    "ledger/test_injected_faults.py",
    "ledger/test_against_model.py",
    "admin/test_forgetting_every_string.py",
    "history/test_rollback_random_histories.py",
    "review/test_sync_moves.py",
    "client/test_sync_races.py",
    "memories/test_search_local_model.py",
    "memories/test_search_reranking.py",
    "client/test_reranking.py",
    "client/test_deepagents_backend.py",
    "client/test_langgraph_store.py",
    "releases/",
]


def pytest_collection_modifyitems(items):
    """Mark the slow tests and start them first, so that parallel workers finish together."""
    ranks = {item: [not item.nodeid.startswith(f"tests/{start}") for start in SLOW] for item in items}
    items.sort(key=ranks.get)
    for item in items:
        if not all(ranks[item]) or "make_home" in item.fixturenames:
            item.add_marker("slow")
    # Each worker is first dealt two neighbours, and the two replays must not share one.
    items[1:3] = items[1:3][::-1]
    # The collector would otherwise walk every imported module again and again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def fork_server():
    with closing(ForkServer(COMMAND, Home(Path(django_settings.SCRATCH) / "unused").env)) as server:
        yield server


@pytest.fixture(scope="session")
def prepared_home(fork_server):
    """Migrated, with an owner's token. Copying it is much quicker than making another."""
    home = Home(Path(django_settings.SCRATCH) / "prepared", fork_server)
    assert home.token
    return home


@pytest.fixture
def make_home(request, fork_server):
    homes = []

    def make(name="home", *, empty=False, synced=False, **options):
        folder = Path(tempfile.mkdtemp(dir=django_settings.SCRATCH))
        folder.chmod(0o711)
        homes.append((folder, Home(folder / name, fork_server, **options)))
        if not empty:
            homes[-1][1].copy(request.getfixturevalue("prepared_home"), synced=synced)
        return homes[-1][1]

    yield make
    for folder, home in homes:
        home.close()
        shutil.rmtree(folder)


@pytest.fixture
def home(make_home):
    return make_home()


@pytest.fixture(scope="session")
def programs():
    if not (folder := os.environ.get("PASTVIEW_TEST_PROGRAMS")):
        cannot_run("PASTVIEW_TEST_PROGRAMS does not name a folder with postgres and caddy; see CONTRIBUTING.md")
    return Path(folder)


@pytest.fixture(scope="session")
def claude_program():
    """It is never taken from PATH, where it would be the person's own."""
    if not (program := os.environ.get("PASTVIEW_TEST_CLAUDE")):
        cannot_run("PASTVIEW_TEST_CLAUDE does not name Claude Code's program; see CONTRIBUTING.md")
    return Path(program)


@pytest.fixture(scope="session")
def postgres(programs):
    with closing(Postgres(programs, Path(django_settings.SCRATCH) / "external")) as server:
        yield server


@pytest.fixture(autouse=True)
def _fresh_embedder():
    """It remembers a row of the database, which is emptied between tests."""
    embedder.__init__()


@pytest.fixture
def model(transactional_db, settings):
    settings.EMBEDDER = "local"
    try:
        return embedder.check()
    except EncoderFailed as reason:
        cannot_run(str(reason))


@pytest.fixture
def reranking(settings):
    """The real reranker, which is loaded once for all tests. It shares the tokenizer of the default embedding model."""
    before, settings.EMBEDDER, settings.RERANKER = settings.EMBEDDER, "local", "local"
    try:
        reranker.load()
    except RerankerFailed as reason:
        cannot_run(str(reason))
    settings.EMBEDDER = before
    yield reranker
    reranker.__init__()


@pytest.fixture
def endpoint(settings):
    """An embeddings endpoint that this process is set to use. Its model is yet to be loaded."""
    with closing(Endpoint(WordVectors(48))) as server:
        settings.EMBEDDER = "openai"
        settings.EMBEDDING = {"url": server.url, "key": None, "model": "m", "dimensions": 0, "batch": 64, "timeout": 30}
        yield server


@pytest.fixture
def chat(settings):
    """A chat endpoint that this process is set to use."""
    with closing(ChatEndpoint()) as server:
        settings.CHAT = {"url": server.url, "model": "judge", "key": None, "timeout": 30}
        yield server


@pytest.fixture
def receiver(settings):
    """Of webhooks, which this process is allowed to send to."""
    settings.WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
    with closing(Receiver()) as server:
        yield server


@pytest.fixture
def page():
    """A real browser. The ORM can't be used beside it, so these tests drive a server process."""
    from playwright.sync_api import sync_playwright

    executable = find_browser()
    if executable is None:
        cannot_run("Chromium is not on PATH; install it, or name it in PASTVIEW_TEST_BROWSER")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        page = browser.new_context(locale="en-US", timezone_id="Asia/Shanghai").new_page()
        page.set_default_timeout(15_000)
        yield page
        browser.close()


@pytest.fixture(scope="session")
def histories():
    folder = os.environ.get("PASTVIEW_TEST_DATA")
    if not folder or not (Path(folder) / "engineering-notes.jsonl.xz").exists():
        pytest.skip("PASTVIEW_TEST_DATA does not name a folder with engineering-notes.jsonl.xz")
    return Path(folder)
