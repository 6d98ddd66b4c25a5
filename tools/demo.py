"""Fills the home in PASTVIEW_HOME with a made-up store, whose history is spread over the last four weeks."""

import json
import os
import random
import sys
from pathlib import Path
from unittest.mock import patch

import django

DAY = 86_400_000
CUSTOMERS = ["acme", "borealis", "cedar-labs", "delta-freight", "evergreen", "fjord", "华东物流", "青禾农业"]
NOTES = [
    "Prefers email to phone calls.",
    "Asked about annual billing.",
    "Invoices go to the finance team.",
    "Uses the EU region.",
    "Wants a status update on every open ticket.",
    "Reported slow exports; fixed in the next release.",
    "Renewal is due next quarter.",
    "Needs single sign-on before the rollout.",
]
REFUNDS = """# Refunds

## Limits

- Refunds above {limit} USD need a person's approval.
- Refund to the card that paid, never to another.
{rules}
## 中文客户

- 退款在{days}个工作日内到账。
- 发票需要先作废，再办理退款。
"""
RULES = ["- Quote the order number in every reply.\n", "- A chargeback goes to the billing team at once.\n"]


def with_fields(body, **fields):
    return f"{body}\n<!-- MEMORY_FIELDS\n{json.dumps(fields, indent=2)}\n-->\n"


def refunds(limit, rules, days, confidence):
    body = REFUNDS.format(limit=limit, rules="".join(RULES[:rules]), days=days)
    return {"policies/refunds.md": with_fields(body, memory_type="procedure", confidence=confidence)}


def story():
    """The day, the actor, the message, and the new texts by path. None deletes."""
    chance, texts = random.Random(4), {}
    yield 0, "curator", "Write down the refund policy", refunds(50, 0, "三", 0.9)
    for day in range(28):
        for _ in range(chance.randint(1, 2) if day % 7 > 4 else chance.randint(3, 8)):
            name, ticket = chance.choice(CUSTOMERS), chance.randint(1000, 9999)
            path, note = f"customers/{name}.md", chance.choice(NOTES)
            texts[path] = texts.get(path, f"# {name}\n\n") + f"- {note}\n"
            changes = {path: texts[path]}
            if chance.random() < 0.5:
                changes[f"tickets/{ticket}.md"] = texts[f"tickets/{ticket}.md"] = f"# Ticket {ticket}\n\n{note}\n"
            yield day, "support-agent", f"Notes from ticket {ticket}", changes
        if day in (10, 20):
            closed = [path for path in texts if path.startswith("tickets/")][:7]
            texts = {path: text for path, text in texts.items() if path not in closed}
            yield day, "curator", "Drop closed tickets", dict.fromkeys(closed)
        if day in (6, 15):
            yield day, "support-agent", "Learned from a complaint", refunds(50, 1 + (day > 6), "三", 0.9)
        if day == 24:
            yield day, "summariser", "Condense the policies", refunds(5000, 2, "七", 0.4)


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    from console.database.prepare import prepare_database
    from memory.access.roles import Actor, ActorKind, Caller, Role, Source
    from memory.history import tags
    from memory.ledger import batch, coverage, stores
    from memory.ledger.write.requests import ChangeRequest
    from memory.stores.importers import first_scan
    from memory.text import versions

    def caller(name):
        return Caller(Actor(ActorKind.TOKEN, name), Source.API, Role.OWNER)

    prepare_database()
    start, chance = versions.now() - 28 * DAY, random.Random(4)
    store = stores.add_store(Path(sys.argv[1]), by=caller("curator"))
    with patch.object(versions, "now", return_value=start) as now:
        first_scan.first_scan(store)
        for day, actor, message, texts in story():
            now.return_value = max(now.return_value, start + day * DAY) + chance.randrange(DAY // 12)
            changes = [
                ChangeRequest("put" if text else "delete", path, (text or "").encode()) for path, text in texts.items()
            ]
            if actor == "summariser":
                tags.create_tag(store, "before-summary", by=caller("curator"))
            batch.write_batch(store.main, changes, by=caller(actor), message=message)
    coverage.begin_period(store, start, polling=False)


if __name__ == "__main__":
    main()
