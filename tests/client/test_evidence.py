"""What a session's prompts and tool calls look like when they leave the machine."""

import json

import pytest

from pastview_client.command.sync.masking import mask_secrets
from tests.support.hooks import Session, connect, writers

VALUE = "Zx9" + "q7Lm2" * 8


@pytest.mark.parametrize(
    "template",
    [
        *["sk-ant-api03-@", "key sk-@ here", "ghp_@", "xoxb-12-@", "pv_@", "sk_live_@", "hf_@", "AIza@", "密钥sk-@。"],
        *["eyJhbGciOiJI.eyJzdWIiOiIx.@", "-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----"],
        *["-----BEGIN PRIVATE KEY-----\n@", "export AWS_SECRET_ACCESS_KEY=@", "DB_PASS='a @'", "STRIPE_KEY=@"],
        *['{"apiKey": "@"}', '{\\"password\\": \\"@\\"}', "password: @", "My password is @", "我的密码是@", "密码：@"],
        *["curl -H 'Authorization: Basic @' x", "Bearer @", "Cookie: a=1; sid=@", "curl -s -u ada:@ x", "mysql -p@"],
        *["cli --api-key @", "https://example.org/a?b=1&access_token=@&c=2", "https://example.org/?sig=@"],
        *["postgres://ada:@%db/x", "https://@%example.org/a.git", "https://hooks.slack.com/services/T1/B2/@"],
        *["docker login -u ada -p @ example.org", "echo @ | docker login --password-stdin", "redis-cli -h db -a @"],
        *["machine example.org login ada password @", '{"auth": "@"}', "aws configure set aws_secret_access_key @"],
        *["CREATE USER a WITH PASSWORD '@';", "ALTER USER a IDENTIFIED BY '@';", "Server=db;Uid=sa;Pwd=@;"],
        *["<password>@</password>", "- name: DB_PASSWORD\n  value: @", '{"Name": "API_TOKEN", "Value": "@"}'],
        *["openssl rsa -passin pass:@", "gh secret set DEPLOY --body @", "os.environ['API_KEY'] = '@'", "token   @"],
        *['password: str = "@"', "get(url, auth=('ada', '@'))", "define('DB_PASSWORD', '@');", "SECRET_KEY_PROD=@"],
        *["Ocp-Apim-Subscription-Key: @", "password: a&@", 'password="@', "PASSWORD=$@", "TOKEN=${TOKEN:-@}"],
        *["password: true@", "password: a(@", "ENV NPM_TOKEN @", "requirepass @", "sqlcmd -P @", "ldapadd -w @"],
    ],
)
def test_a_secret_is_masked(template):
    masked = mask_secrets(template.replace("@", VALUE).replace("%", "@"))
    assert "q7Lm2" not in masked
    assert "[masked]" in masked


@pytest.mark.parametrize(
    "text",
    [
        "The token is valid for a day, and the password was changed.",
        "git show 0123456789abcdef0123456789abcdef01234567",
        "https://example.org/task-runner-for-big-projects?page=2#top",
        "git@github.com:acme/shop.git and ssh://git@example.org:22/a",
        "max_tokens=1024, key: value, mkdir -p out",
        "请记住：我喜欢喝茶。",
        *['token = request.headers.get("X-Token")', "def login(user: str, password: str) -> None:", "password = None"],
        *["export API_KEY=$OPENAI_API_KEY", "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}", "mountToken: false"],
        *["Unexpected token: '}'", "cat: /etc/passwd: Permission denied", "https://example.org/errors?code=404"],
        *["PWD=/home/ada", "docker run -p 8080:80 nginx", 'fields = ["password", "email"]'],
    ],
)
def test_ordinary_text_is_not_masked(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize("piece", ["sk-", "-", "eyJ-", "curl -u ", "echo ", "token is ", "token=a.", "login ", " "])
def test_a_key_after_repetitive_text_is_masked(piece):
    """A pattern that backtracks exponentially would never get to the key."""
    assert VALUE not in mask_secrets(f"{(piece * 16_000)[:16_000]}\nsk-ant-{VALUE}")


@pytest.mark.usefixtures("uploads")
class TestSessions:
    def test_the_prompt_and_the_calls_are_sent_masked_and_bounded(self, bench, laptop, network):
        connect(laptop, "--prefix", "")
        laptop.env["DEPLOY_TOKEN"] = "plain-looking-words"
        session = Session(laptop).start(f"Look it up with sk-ant-{VALUE}\0\ud83d")
        page = f"See [a](https://example.org/a_(b)). {'x' * 1950} ghp_{VALUE}{' y' * 10**5}"
        session.call("WebFetch", {"code": 200, "result": page}, url=f"https://example.org/?token={VALUE}")
        session.shell("echo plain-looking-words")
        session.call("Write", {"content": "source code"}, file_path="main.py", content="source code")
        session.append("MEMORY.md", "- learnt\n")
        sent = json.dumps(network.requests)
        assert "q7Lm2" not in sent
        assert "plain-looking" not in sent
        assert "source code" not in sent
        _, prompt, fetch, shell, *_ = session.steps(bench)
        assert prompt["query"] == "Look it up with [masked]\ufffd\ufffd"
        assert fetch["options"]["urls"] == ["https://example.org/?token=[masked]", "https://example.org/a_(b)"]
        assert fetch["options"]["result"].startswith("See [a]")
        assert len(fetch["options"]["result"]) == 2000
        assert (shell["query"], shell["options"]["result"]) == ("echo [masked]", "[masked]\n")

    def test_no_content_sends_none_and_stays_set(self, bench, laptop, network):
        assert "your prompts" in connect(laptop, "--prefix", "")
        session = Session(laptop).start("A private prompt")
        assert "No prompts" in connect(laptop, "--no-content")
        assert "No prompts" in connect(laptop)
        session.start("Another private prompt").call("WebFetch", "A private page", url="https://example.org/private")
        session.append("MEMORY.md", "- learnt\n")
        assert "private" not in json.dumps(network.requests)
        assert not laptop.has_anywhere("private")
        assert writers(bench, "MEMORY.md") == [session.id]
        assert [step["options"].get("tool") for step in session.steps(bench) if step["kind"] == "tool"] == [
            "WebFetch",
            "Edit",
        ]
