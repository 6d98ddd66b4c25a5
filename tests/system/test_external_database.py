"""Databases as hosting providers and administrators set them up."""

import errno
import fcntl
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from console.doctor.server import examine
from memory.db import sql
from tests.support.endpoint import Endpoint, WordVectors
from tests.support.pooler import pooler
from tests.support.processes import eventually


@pytest.fixture
def pgbouncer():
    found = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")


def run_sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as database:
        for statement in statements:
            database.execute(statement)


def count_tables(url):
    with psycopg.connect(url) as database:
        return database.execute("SELECT count(*) FROM pg_stat_user_tables").fetchone()[0]


def as_new_role(url):
    """Return the URL of the same database for a role with no privileges."""
    role = f"user_of_{conninfo_to_dict(url)['dbname']}"
    run_sql(url, f"CREATE ROLE {role} LOGIN")
    return url.replace("//pastview@", f"//{role}@")


def refused(home):
    """Return the one line with which a command refuses the database. The doctor must find the same fault."""
    [line] = home.run("store", "list", status=1).stderr.splitlines()
    sentence = line.removeprefix("pastview: ").removesuffix(" (unavailable)")
    assert sentence in home.run("doctor", status=1).stdout
    return sentence


def cure_in(sentence):
    return sentence.rpartition(", run ")[2].removesuffix(".")


def test_the_cures_for_missing_privileges_work_and_so_does_pgvector_in_another_schema(make_home, postgres, tmp_path):
    url = postgres.new_database()
    run_sql(url, "CREATE SCHEMA extensions", "CREATE EXTENSION vector SCHEMA extensions")
    with closing(Endpoint(WordVectors(8))) as endpoint:
        home = make_home(empty=True, PASTVIEW_DATABASE_URL=as_new_role(url), **endpoint.variables)
        for cause in ("may not create tables in the schema public", "may not use the schema extensions"):
            sentence = refused(home)
            assert cause in sentence
            assert count_tables(url) == 0
            run_sql(url, cure_in(sentence))
        (tmp_path / "a.md").write_text("zebra")
        api = home.serve(tmp_path, "--store", "s").api("s")
        eventually(lambda: api.status()["embedder"] == "ready" and api.status()["unembedded"] == 0)
        assert api.found("zebra", mode="vector", exact=True) == ["a.md"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("DROP SCHEMA public CASCADE", "has no schema on its search_path"),
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "is read-only"),
    ],
)
def test_a_database_that_takes_no_tables_is_refused(make_home, postgres, statement, cause):
    url = postgres.new_database()
    run_sql(url, statement.format(conninfo_to_dict(url)["dbname"]))
    assert cause in refused(make_home(empty=True, PASTVIEW_DATABASE_URL=url))


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_another_encoding_is_refused_before_any_migration(make_home, postgres, encoding):
    url, name = postgres.new_database(), encoding.lower()
    run_sql(url, f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    url = f"{url.rpartition('/')[0]}/{name}"
    assert f"has the encoding {encoding}" in refused(make_home(empty=True, PASTVIEW_DATABASE_URL=url))
    assert count_tables(url) == 0


@pytest.mark.parametrize(("mode", "round_robin"), [("transaction", 0), ("transaction", 1), ("statement", 0)])
def test_a_pooler_that_shares_sessions_is_refused(make_home, postgres, pgbouncer, mode, round_robin):
    url = postgres.new_database()
    with pooler(pgbouncer, url, pool_mode=mode, server_round_robin=round_robin) as pooled:
        # So that the pool has several server connections to choose from.
        with ThreadPoolExecutor(3) as clients:
            list(clients.map(run_sql, [pooled] * 3, ["SELECT pg_sleep(0.3)"] * 3))
        assert "a pool in session mode" in refused(make_home(empty=True, PASTVIEW_DATABASE_URL=pooled))
    assert count_tables(url) == 0


def test_a_pooler_in_session_mode_works(make_home, postgres, pgbouncer, tmp_path):
    with pooler(pgbouncer, postgres.new_database(), pool_mode="session", default_pool_size=45) as pooled:
        server = make_home(empty=True, PASTVIEW_DATABASE_URL=pooled).serve(tmp_path, "--store", "s")
        server.api("s").put("a.md", "zebra")
        assert server.api("s").found("zebra") == ["a.md"]
        server.stop()


def warnings():
    return " ".join(finding.detail for finding in examine() if finding.level == "warning")


@pytest.mark.parametrize(("version", "warned"), [("0.8.3", True), ("0.8.4", False), ("0.10.0", False)])
def test_the_doctor_warns_of_a_pgvector_that_can_damage_its_index(transactional_db, version, warned):
    real = sql.value("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    relabel = "UPDATE pg_extension SET extversion = %s WHERE extname = 'vector'"
    sql.rows(relabel, [version])
    try:
        assert ("Install 0.8.4 or newer" in warnings()) == warned
    finally:
        sql.rows(relabel, [real])


def refuse_to_lock(file, operation):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))


@pytest.mark.parametrize("flock", [refuse_to_lock, lambda file, operation: None], ids=["fails", "excludes nobody"])
def test_the_doctor_warns_of_a_volume_without_flock(bench, monkeypatch, flock):
    assert "flock" not in warnings()
    with monkeypatch.context() as volume:
        volume.setattr(fcntl, "flock", flock)
        assert f"The volume of {bench.store.lock_folder} does not support flock" in warnings()


def test_the_doctor_compares_its_secret_key_with_the_servers(make_home):
    home = make_home(synced=True, PASTVIEW_SECRET_KEY="the server's")
    home.serve("--only", "web")
    assert "secret key" not in home.run("doctor").stdout
    home.env["PASTVIEW_SECRET_KEY"] = "another"
    assert "The secret key here differs" in home.run("doctor").stdout
