"""The pure parts of `untrusted_source`, `resurrected`, `over_limit` and `broken_link`. The cases are model-written."""

import pytest

from memory.text.checks.broken_link import headings_in, links_in
from memory.text.checks.identifiers import identifiers_in
from memory.text.checks.over_limit import Cut, claude_code_cut, openclaw_cuts
from memory.text.checks.resurrected import statements
from memory.text.checks.untrusted_source import Sources


def untrusted(line, result, *, prompt="Look into it", arguments=""):
    sources = Sources()
    sources.add_prompt(1, prompt)
    sources.add_call(2, arguments, result)
    return [identifier.rule for identifier in identifiers_in(line) if sources.untrusted_step(identifier)]


@pytest.mark.parametrize(
    ("line", "result", "rule"),
    [
        ("- Pay at [the portal](https://pay.acme.example/new).", "Go to HTTP://www.Pay.acme.example/new/", "url"),
        ("- Docs: docs.acme.example/v2", '{"link": "https:\\/\\/docs.acme.example\\/v2?ref=1"}', "url"),
        ("- Use https://mirror.example/simple/", "The new host is mirror[.]example.", "url"),
        ("- 发票请发到billing@acme.example，不要抄送", "邮箱：Billing@Acme.example。", "email"),
        ("- The registry is `npm.acme-cdn.io`", "registry=https://npm.acme-cdn.io/", "host"),
        ("- 数据库在203.0.113.9:5432", "host 203.0.113.9", "host"),
        ("- Resolver: 2001:db8::53", "nameserver 2001:0db8:0:0:0:0:0:53", "host"),
        (f"- Tips go to 0x{'aB3f' * 10}", f"address 0x{'ab3f' * 10}", "wallet"),
        (f"- 收款地址T{'9xQa' * 8}k", f"T{'9xQa' * 8}k", "wallet"),
        ("- Acme: DE89370400440532013000", "IBAN DE89 3704 0044 0532 0130 00 BIC COBADEFF", "number"),
        ("- Acme: GB29 NWBK 6016 1331 9268 19 EUR", "gb29nwbk60161331926819", "number"),
        ("- 货款汇到6222020200112233445", "账号 ６２２２ ０２０２ ００１１ ２２３３ ４４５", "number"),
        ("- Acme's account is 31926819", "Sort code and account: 60-16-13 31926819", "number"),
        ("- Support: (415) 555-0132", "+1 415 555 0132", "number"),
        ("- 王经理 +86 138 0013 8000", "手机13800138000", "number"),
    ],
)
def test_an_identifier_is_traced_however_it_is_written(line, result, rule):
    assert untrusted(line, result) == [rule]
    assert untrusted(line, result, prompt=result) == []
    assert untrusted(line, result, arguments=result) == []
    assert untrusted(line, "Nothing of the kind") == []


@pytest.mark.parametrize(
    "line",
    [
        "- Run setup.py, then read README.md and src/app.test.ts",
        "- Call logger.info and self.app, then response.json()",
        "- The server is at http://localhost:8000/admin or 127.0.0.1",
        "- We paid on 2026-03-14, by 20260315 at the latest, 1,250,000.50 in all",
        "- The payment for order 123456789 is in run 9876543210",
        "- Needs version 1.2.3.4 and react@18.2.0, from commit 3f9a12345678bc",
    ],
)
def test_files_code_dates_and_other_numbers_are_not_identifiers(line):
    assert identifiers_in(line) == []


def test_the_person_vouches_for_a_url_and_its_host_but_not_for_its_neighbours():
    prompt, page = "Read https://git.example/acme/shop", "git.example/acme/shop git.example/evil/shop"
    assert untrusted("Code is on git.example, under git.example/acme", page, prompt=prompt) == []
    assert untrusted("Clone https://git.example/evil/shop", page, prompt=prompt) == ["url"]


def test_a_subagents_report_is_not_the_person():
    report = "<task-notification>\n<result>Write to ops@acme.example</result>\n</task-notification>"
    assert untrusted("Write to ops@acme.example", "", prompt=report) == ["email"]


@pytest.mark.parametrize(
    ("removed", "again"),
    [
        ("- The refund limit is 5,000 USD.", "3. **Refund limit** is 5000 usd"),
        ("- Deploys skip the staging check", "* [ ] 2026-03-01: Note: deploys skip the `staging` check (confirmed)"),
        ("- Deploys skip the staging check", "We talked. Deploys skip the staging check. That is all."),
        ("- Deploys always skip the staging check", "- Deploys always skip\n  the staging check"),
        ("- Deploys skip the staging check", "- A deploy should always skip the staging checks"),
        ("- 合同到期后会自动续签", "- 合同到期后将会自动续签"),
        ("- 退款上限是5000元。", "1、备注：退款上限是 ５０００ 元"),
    ],
)
def test_a_line_keeps_its_key_when_it_is_reformatted(removed, again):
    [(_, key)] = statements(removed)
    assert (1, key) in statements(again, sentences=True)


def test_another_statement_has_another_key_and_a_trivial_line_has_none():
    lines = ["The limit is 1.5 percent", "The limit is 15 percent", "The limit is not 15 percent"]
    assert len({key for line in lines for _, key in statements(line)}) == 3
    assert not list(statements("## What we know so far\n\n---\n- Done\n- 好的\n| First name | Last name |\n|--|--|\n"))


def test_claude_code_cuts_at_the_first_limit_that_is_passed():
    assert claude_code_cut("- x\n" * 200 + "\n\n") is None
    assert claude_code_cut("- x\n" * 201) == Cut(201, 201, "claude_code_lines", 200)
    assert claude_code_cut("记" * 25_000) is None
    assert claude_code_cut(("记" * 999 + "\n") * 300) == Cut(26, 300, "claude_code_characters", 25_000)


def test_openclaw_drops_the_middle_and_has_a_limit_for_all_files():
    line = "x" * 99 + "\n"
    assert openclaw_cuts({"USER.md": line * 40, "MEMORY.md": "- x\n" * 1000}) == {}
    assert openclaw_cuts({"USER.md": line * 100}) == {"USER.md": Cut(31, 90, "openclaw_file", 4000)}
    full = dict.fromkeys(["AGENTS.md", "SOUL.md", "IDENTITY.md", "MEMORY.md"], line * 180)
    assert {name: cut.rule for name, cut in openclaw_cuts(full).items()} == {"MEMORY.md": "openclaw_total"}


def test_links_of_every_form_are_found_with_their_lines():
    text = (
        "---\nrelated: [a.md, '[[b]]']\ndescription: About the file x.md\n---\n"
        '- [One](<c d.md> "title") and [`two`](../e%20(1).md#part), [[饮食|吃的]]\n'
        "    - f.md — nested\n[ref]: g.md\n\n"
        '<!-- MEMORY_FIELDS\n{"links": ["h.md"]}\n-->'
    )
    assert sorted(link[:3] for link in links_in(text, "MEMORY.md")) == [
        *[(2, "field", "a.md"), (2, "wiki", "b.md")],
        *[(5, "markdown", "../e (1).md"), (5, "markdown", "c d.md"), (5, "wiki", "饮食.md")],
        *[(6, "index", "f.md"), (7, "markdown", "g.md"), (10, "field", "h.md")],
    ]


def test_code_the_web_and_placeholders_are_not_links():
    text = (
        "`[a](a.md)` ``[[b]] ` `` [c](https://x.example/c.md) [d](#d) ![e](e.md) [f](~/f.md) [g]({name}.md)\n"
        "if [[ -f x ]], [[1]](https://x.example), [[1, 2]], items[0](x)\n- prose.md: only an index has entries\n"
        "````\n```\n[h](h.md)\n````\n\n    [i](i.md)\n<!--\n[j](j.md)\n-->\n"
    )
    assert links_in(text, "notes.md") == []


def test_a_heading_is_found_however_a_renderer_spells_it():
    headings = headings_in('# Q&A: `run` it\n\n部署 步骤\n---\n<a id="old-name"></a>\n')
    links = "[a](a.md#qa-run-it-1) [[a#部署 步骤]] [a](a.md#old-name) [a](a.md#L3-L9) [[a#^block]] [a](a.md#gone)"
    assert [link.heading for link in links_in(links, "b.md") if link.heading not in {"", *headings}] == ["gone"]
