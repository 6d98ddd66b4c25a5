"""The console's audit log: a sentence and a subject for each entry, and its facts with labels."""

import ast
import json
import lzma
import re
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.utils import translation

from console.web.admin import audit_facts
from console.web.admin.audit_facts import Facts, Names, fact_for
from console.web.admin.audit_sentences import SENTENCES, placeholders, sentence
from console.web.admin.stores import SettingsForm
from console.web.common.labels import name_of
from memory.access import audit
from memory.access.models import AuditDetail, AuditEntry
from memory.access.roles import Role
from memory.access.users import set_role
from tests.support.api import delete, ok
from tests.support.bench import OPERATOR
from tests.support.forgetting import forget
from tests.support.pages import audit_rows, url

RELEASED = Path(__file__).parents[1] / "data/releases/0.1.0-every-table/database.sql.xz"


def has_label(key):
    return fact_for(key) in audit_facts.FACTS.values()


def test_every_action_has_a_sentence():
    """If this fails, see "Add an audit action" in docs/development/architecture.md."""
    assert set(audit.Action) - set(SENTENCES) == set()
    listed = [wordings if isinstance(wordings, list) else [wordings] for wordings in SENTENCES.values()]
    used = {
        key for wordings in listed for wording in wordings if not callable(wording) for key in placeholders(wording)
    }
    assert [key for key in used if not has_label(key)] == []


def test_every_fact_that_is_passed_by_keyword_has_a_label():
    """If this fails, add the fact to `FACTS`."""
    writers = ("audit.note", "audit.record", "audit_task", "note_candidate", "execution.metadata", "advance_head")
    sources = [path.read_text() for path in (Path(audit.__file__).parents[1]).rglob("*.py")]
    nodes = [node for text in sources if any(name in text for name in writers) for node in ast.walk(ast.parse(text))]
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(writers)]
    keys = {keyword.arg for call in calls for keyword in call.keywords if keyword.arg}
    assert {key for key in keys if not has_label(key)} <= {
        "actor",
        "source",
        "chain",
        "data_version",
        "token",
        "rules",
        "filters",
    }


def test_every_setting_has_a_label():
    assert [name for name in SettingsForm.base_fields if not has_label(f"settings_{name}")] == ["loaded"]


def released_entries():
    def rows(table):
        block = re.search(rf"(?s)COPY public\.{table} [^\n]*\n(.*?)\n\\\.", dump)[1]
        return [line.split("\t") for line in block.split("\n")]

    dump = lzma.decompress(RELEASED.read_bytes()).decode()
    facts = {key: json.loads(text.replace("\\\\", "\\")) for key, _, text in rows("access_auditdetail")}
    for key, _, _, at, action, actor, source, version, *_ in rows("access_auditentry"):
        if key in facts:
            version = int(version) if version.isdecimal() else None
            entry = AuditEntry(
                at=datetime.fromisoformat(at), action=action, actor=actor, source=source, data_version=version
            )
            entry.detail = AuditDetail(facts=facts[key])
            yield entry


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_the_entries_of_the_first_release_read_well(transactional_db, language):
    entries = list(released_entries())
    names = Names(entries)
    assert len({entry.action for entry in entries}) > 25
    with translation.override(language):
        for facts in (Facts.of(entry, names) for entry in entries):
            assert sentence(facts) != name_of(facts.entry.action, "action"), facts.values
            assert [
                key
                for key in facts.values
                if key not in ("actor_name", "token", "rules", "filters") and not has_label(key)
            ] == []
            text = " ".join([sentence(facts), *(value for _, value in facts.labelled())])
            assert not re.search(r"(?<![-\d])\d{13}|\bNone\b|[{}]|\buser:\d", text), text


def test_giving_changing_and_taking_a_role_read_differently(bench, owner):
    User.objects.create_user("bob")
    for role in (Role.VIEWER, Role.REVIEWER, None):
        set_role("bob", role, store_id=bench.store.id, by=OPERATOR)
    rows = audit_rows(owner.get(url(bench, "audit", action="role.set")))
    assert [(row.sentence, row.about) for row in rows] == [
        ("Took the role reviewer away from bob.", "bob"),
        ("Changed the role of bob from viewer to reviewer.", "bob"),
        ("Gave bob the role viewer.", "bob"),
    ]


def test_each_row_says_what_it_is_about(bench, owner, receiver):
    version = bench.put("a.md", "long " * 99)
    bench.put("a.md", "short")
    ok(bench.post(f"/alerts/{bench.all('/alerts')[0]['id']}/dismiss"))
    ok(bench.post("/webhooks", url=receiver.url, topics=["alerts"]))
    ok(bench.post("/tags", name="good", data_version=version))
    bench.start(name="<b>nightly</b>")
    bench.commit(delete("a.md"))
    bench.as_role("viewer").post("/tags", name="refused")
    page = owner.get(url(bench, "audit"))
    rows = audit_rows(page)
    about = {row.sentence: row.about for row in rows}
    assert all(about.values())
    assert "<b>" not in page.text
    assert about["Raised an alert."] == about["Dismissed an alert."] == "Most of a text was lost"
    host = urlsplit(receiver.url).netloc
    assert about[f"Added a webhook to {host}."] == host
    assert about["Deleted 1 file."].endswith("a.md")
    assert not re.search(r"\b\d{13}\b|token:\d|[{}]", " ".join(row.facts for row in rows))
    assert "<b>nightly</b>" in about.values()
    chinese = audit_rows(owner.get(url(bench, "audit"), headers={"Accept-Language": "zh-CN"}))
    assert chinese[0].sentence == "请求被拒绝：查看者角色无权为版本打标签。"
    assert all(re.search("[一-鿿]", row.sentence) for row in chinese)


def test_an_entry_whose_details_were_erased_keeps_the_name_of_its_action(bench, owner):
    ok(bench.post("/tags", name="zorblatt"))
    forget(bench, phrase="zorblatt")
    [row] = audit_rows(owner.get(url(bench, "audit", action="tag.create")))
    assert (row.sentence, row.about) == ("Created a tag", "The details were erased.")
