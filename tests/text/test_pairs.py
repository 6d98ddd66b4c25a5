"""The rules for duplicates and contradictions. The cases are model-written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text.checks.pairs.matching import MOST_DUPLICATES_OF_A_FILE, Located, choose_pairs, find_matches
from memory.text.checks.pairs.statements import MOST_STATEMENTS, blocking_keys, find_statements, owners_of

CONTRADICTIONS = """
Deploys happen on Tuesdays. | Deploys happen on Thursdays.
Deploy day: Tuesday | Deploy day: Friday
Deploy day is Tuesday | Deploy day is Friday
We deploy on Tuesday | We deploy on Friday
The staging database listens on port 5432. | The staging database listens on port 5433.
Ada owns the billing service. | Bob owns the billing service.
The billing service is owned by Ada. | The billing service is owned by Bob.
The on-call lead is Priya Nair. | The on-call lead is Tom Berg.
Priya is the on-call lead. | Tom is the on-call lead.
The user prefers tabs. | The user prefers spaces.
The user prefers tabs over spaces. | The user prefers spaces over tabs.
The user prefers aisle seats on long flights. | The user prefers window seats on long flights.
The default branch is main. | The default branch is master.
The user's manager is Dana. | The user's manager is Omar.
The user's dog is called Biscuit. | The user's dog is called Pepper.
The user lives in Lisbon. | The user lives in New York.
The user works at Acme as a designer. | The user works at Globex as a designer.
Always squash commits before merging. | Never squash commits before merging.
The user eats meat. | The user no longer eats meat.
The user drinks coffee. | The user doesn't drink coffee.
The user is vegetarian. | The user is not vegetarian.
It is safe to restart the worker during the day. | It is not safe to restart the worker during the day.
Backups are kept for 30 days. | Backups are kept for ninety days.
Backups are kept for 30 days. | Backups are kept for 6 months.
The contract ends on 2027-03-01. | The contract ends on 2027-09-01.
The monthly budget is $5,000. | The monthly budget is $8,000.
Pull requests need two approvals. | Pull requests need one approval.
Production runs in eu-west-1. | Production runs in us-east-2.
The user has two children. | The user has three children.
Code coverage must stay above 80%. | Code coverage must stay above 90%.
The meeting starts at 9am. | The meeting starts at 2pm.
Use pnpm to install packages. | Use yarn to install packages.
The user's timezone is Europe/Berlin. | The user's timezone is Asia/Tokyo.
Ask Maria when the build is broken. | Ask Tom when the build is broken.
Code review is required for hotfixes. | Code review is optional for hotfixes.
The office is on the second floor. | The office is on the fourth floor.
At most 5 jobs can run at once. | At most 8 jobs can run at once.
Refunds above 50 USD need an approval. | Refunds above 500 USD need an approval.
Sessions expire after 30 minutes. | Sessions expire after 60 minutes.
The user's daughter is 8 years old. | The user's daughter is 11 years old.
The team uses Jira to track bugs. | The team uses Linear to track bugs.
The user wants emoji in replies. | The user wants no emoji in replies.
Migrations run automatically on deploy. | Migrations run manually on deploy.
Security issues go to Dana Wu. | Security issues go to Lee Park.
The user's phone number is 555-0100. | The user's phone number is 555-0199.
The next release is planned for March 3, 2027. | The next release is planned for April 12, 2027.
The app supports up to 50 users. | The app supports up to 200 users.
Force pushing to main is allowed. | Force pushing to main is forbidden.
每周二发布。 | 每周四发布。
发布日是周二 | 发布日是周五
王敏负责支付模块。 | 李强负责支付模块。
支付模块由张伟负责。 | 支付模块由张敏负责。
用户喜欢吃辣。 | 用户不喜欢吃辣。
用户对花生过敏。 | 用户对花生不过敏。
用户的生日是3月14日。 | 用户的生日是5月2日。
合同将于2027年3月1日到期。 | 合同将于2028年6月30日到期。
用户的猫叫咪咪。 | 用户的猫叫团子。
生产数据库使用 PostgreSQL。 | 生产数据库使用 MySQL。
周五可以发布新版本。 | 周五不可以发布新版本。
例会在每周一上午十点召开。 | 例会在每周三下午三点召开。
团队周会定在每周一上午。 | 团队周会定在每周三上午。
用户有两个孩子。 | 用户有一个孩子。
用户住在合肥。 | 用户住在昆明。
测试服务器的端口是8080 | 测试服务器的端口是9090
提交代码前需要运行测试。 | 提交代码前不需要运行测试。
用户是素食主义者。 | 用户不是素食主义者。
报销单交给刘芳审批。 | 报销单交给陈静审批。
备份保留三十天。 | 备份保留七天。
每月15号发工资。 | 每月25号发工资。
用户的公司在合肥。 | 用户的公司在昆明。
会议室在三楼。 | 会议室在五楼。
"""
DUPLICATES = """
The user prefers dark mode. | User prefers dark mode
Run the tests before every commit. | Always run the tests before committing.
The user is allergic to peanuts. | The user is allergic to peanuts.
The user is vegetarian. | The user is vegetarian.
Never push to main. | Do not push to main.
The user prefers concise answers with code examples. | The user likes concise answers with code examples.
Restart the worker after changing the queue settings. | Restart the worker after modifying the queue settings.
The release notes are written by the product manager. | The release notes are drafted by the product manager.
The API returns dates in UTC. | The API always returns all dates in UTC format.
用户对花生过敏。 | 用户对花生严重过敏。
用户希望回答尽量简短。 | 用户希望回复尽可能简短。
发布前必须通知客服团队。 | 上线前必须通知客服团队。
用户喜欢喝不加糖的咖啡。 | 用户爱喝不加糖的咖啡。
代码合并之前需要两个人审核。 | 代码合并之前需要两个人评审。
"""
UNRELATED = """
Ada prefers tabs. | Bob prefers tabs.
Ada prefers tabs. | Bob prefers spaces.
The staging database listens on port 5432. | The production database listens on port 5433.
The staging database is backed up every night at two. | The production database is backed up every night at two.
PR 12 fixed the login bug. | PR 15 fixed the login bug.
The user likes Python. | The user likes Rust.
The timeout for Redis is 5 seconds. | The timeout for Postgres is 5 seconds.
The user's sister lives in Lisbon. | The user's brother lives in Berlin.
The user speaks German. | The user speaks French.
Server 1 is in the Berlin data centre. | Server 2 is in the Berlin data centre.
Alice works on the billing service. | Bob works on the billing service.
The user is allergic to peanuts. | The user is allergic to shellfish.
用户喜欢爬山。 | 用户喜欢游泳。
用户去过北京。 | 用户去过上海。
测试环境的端口是8080。 | 生产环境的端口是9090。
王敏喜欢喝茶。 | 李强喜欢喝茶。
用户的女儿今年8岁。 | 用户的儿子今年11岁。
"""
TUESDAY, FRIDAY = "Deploys happen on Tuesdays.", "Deploys happen on Fridays."


def pairs_in(texts):
    """Return (kind, path, line) for each pair among the files, which are given oldest first."""
    files = [
        [Located(number, number, number, owners_of(path), statement) for statement in find_statements(path, text)]
        for number, (path, text) in enumerate(texts.items())
    ]
    keys = {located: set(blocking_keys(located.statement)) for statements in files for located in statements}
    return [
        (pair.kind, path, pair.newer.statement.line)
        for path, statements in zip(texts, files, strict=True)
        for pair in choose_pairs([(a, find_matches(a, [b for b in keys if keys[a] & keys[b]])) for a in statements])
    ]


@pytest.mark.parametrize(
    ("cases", "kinds"), [(CONTRADICTIONS, ["contradiction"]), (DUPLICATES, ["duplicate"]), (UNRELATED, [])], ids="cdu"
)
def test_two_statements_get_the_same_verdict_in_either_order(cases, kinds):
    for case in cases.strip().splitlines():
        for first, second in (case.split(" | "), case.split(" | ")[::-1]):
            pairs = pairs_in({"MEMORY.md": f"- {first}\n", "team/practices.md": f"# Practices\n\n- {second}\n"})
            assert pairs == [(kind, "team/practices.md", 3) for kind in kinds], case


@pytest.mark.parametrize(
    "frame",
    [
        "# {}",
        "| 1 | {} |",
        "```\n{}\n```",
        "    {}",
        "<!--\n{}\n-->",
        "---\ndescription: {}\n---\n",
        "- [ ] {}",
        "- [{}](other.md)",
        "- 2026-03-01: {}",
        "- 3月1日：{}",
        "## 2026-03-01\n### Morning\n- {}",
        "## Related\n- {}",
        "**Source**: {}",
    ],
)
def test_structure_and_logs_are_not_statements(frame):
    assert find_statements("a.md", frame.format(TUESDAY)) == []


def test_lines_are_numbered_as_in_the_file():
    text = f"---\r\ntype: note\r\n---\r\n## 2026-03-01\r\nRan it all.\r\n## Rules\r\n```\r\n```\r\n{FRIDAY}\r\n"
    assert pairs_in({"a.md": TUESDAY, "b.md": text}) == [("contradiction", "b.md", 9)]


def test_a_sentence_of_a_wrapped_paragraph_is_found_on_the_line_where_it_starts():
    text = f"The release train is described at length in the handbook, which everybody\nshould read. {FRIDAY}"
    assert pairs_in({"a.md": TUESDAY, "b.md": text}) == [("contradiction", "b.md", 2)]


@pytest.mark.parametrize(
    ("first", "second", "are_compared"),
    [
        ("users/ada/a.md", "users/ada/notes/b.md", True),
        ("shared/a.md", "users/ada/b.md", True),
        ("users/ada/projects/shop/a.md", "users/ada/b.md", True),
        ("users/ada/a.md", "users/bob/a.md", False),
        ("people/ada.md", "people/bob.md", False),
        ("projects/github.com/acme/shop/a.md", "projects/github.com/acme/blog/a.md", False),
        ("users/ada/openclaw/main/a.md", "users/ada/openclaw/work/a.md", False),
        ("memory/2026-03-01.md", "MEMORY.md", False),
    ],
)
def test_only_memories_that_one_agent_loads_are_compared(first, second, are_compared):
    assert bool(pairs_in({first: TUESDAY, second: FRIDAY})) == are_compared


@pytest.mark.parametrize(
    "texts",
    [
        {"a.md": "# Billing\nIt listens on port 80.", "b.md": "# Search\nIt listens on port 81."},
        {"a.md": "# Billing\nOwner: Ada", "b.md": "# Search\nOwner: Bob"},
        {"a.md": "## Staging\nThe database has 2 replicas.\n## Production\nThe database has 3 replicas."},
        {"a.md": "- The app runs on Android.\n- The app runs on Fuchsia."},
        {f"{size}.md": f"The queue has {size} workers." for size in range(3)},
        {f"{name}.md": "Keep this file short and up to date." for name in "abcde"},
    ],
)
def test_other_subjects_parallel_items_and_templates_are_not_pairs(texts):
    assert pairs_in(texts) == []


def test_a_copied_file_raises_only_a_few_duplicates():
    text = "\n".join(f"- {case.split(' | ')[0]}" for case in DUPLICATES.strip().splitlines())
    assert len(pairs_in({"a.md": text, "b.md": text})) == MOST_DUPLICATES_OF_A_FILE


def test_a_huge_file_has_a_bounded_number_of_statements():
    assert len(find_statements("a.md", f"{TUESDAY}\n" * 3 * MOST_STATEMENTS)) == MOST_STATEMENTS


@given(
    st.lists(st.sampled_from([*"`#-*:[]()>|\n\0 .。ß²İ一万是的不", "is ", "Ada ", "not ", "5 ", "port "]) | st.text())
)
def test_any_text_can_be_compared_and_stored(pieces):
    text = "".join(pieces)
    pairs_in({"a.md": text, "b.md": text.replace("5", "6").replace("Ada", "Bob")})
    words = [word for statement in find_statements("a.md", text) for word in statement.words]
    assert not any(" " in word.text or "\0" in word.text for word in words)
