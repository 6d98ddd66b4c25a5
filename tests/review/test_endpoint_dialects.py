"""What real chat servers send and expect: retries, addresses, the shapes of answers, and prompts that they cut."""

import json
import time
from email.utils import formatdate

import pytest

from memory.core.retry_after import seconds_to_wait
from memory.llm.chat import NoAnswer, UnusableAnswer, ask
from tests.support.api import put

# A memory can hold anything that wraps an answer.
ANSWER = {"text": 'a </think> b <think> ```json\n{"c": 1}\n```'}
JSON, DRAFT = json.dumps(ANSWER), '{"text": "draft"}'


def completion(content=JSON, finish_reason="stop", **usage):
    choice = {"finish_reason": finish_reason, "message": {"content": content}}
    return json.dumps({"choices": [choice], "usage": usage or None}).encode()


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, which are noted and not slept."""
    noted = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": noted.append}))
    return noted


def answering(chat, *replies):
    remaining = iter(replies)
    chat.reply = lambda question: next(remaining)


def test_every_known_wrapping_of_an_answer_is_understood(chat):
    for body in [
        completion(f"Let me see. {DRAFT} will not do.\n</think>\n\n{JSON}"),
        completion(f'<think>It says </think>, and {{"broken</think>```json\n{JSON}\n```'),
        completion(f"Here is the {{merged}} file:\n```JSON\n{JSON}\n```\nAnything else?"),
        completion(f"Sure: {JSON}"),
        completion([{"type": "text", "text": JSON[:9]}, {"type": "text", "text": JSON[9:]}]),
        completion([{"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}, JSON]),
        *(completion(finish_reason=reason) for reason in ("eos", "eos_token", "STOP", "end_turn", "", None)),
    ]:
        answering(chat, body)
        assert ask("Answer.", {}) == ANSWER, body


def test_a_draft_or_a_quotation_is_never_taken_for_the_answer(chat):
    for reply, cause in [
        (completion(f"<think>Perhaps {DRAFT}"), "agreed form"),
        (completion(f"Perhaps {DRAFT}</think>I can't say."), "agreed form"),
        (completion(f"The memory says {DRAFT}, but I say {DRAFT}"), "agreed form"),
        (completion(f'{{"text": "it says {DRAFT}"}}'), "agreed form"),
        (completion('{"</think>' * 100_000), "agreed form"),
        (completion(finish_reason="length"), "cut off"),
        (completion(None, "content_filter"), "content filter"),
        ((400, b'{"error": {"code": "content_filter"}}'), "content filter"),
        ((400, b'{"error": {"code": "context_length_exceeded"}}'), "context window"),
    ]:
        answering(chat, reply)
        with pytest.raises(UnusableAnswer, match=cause):
            ask("Answer.", {})


def test_a_busy_endpoint_is_asked_again_after_the_time_that_it_names(chat, pauses):
    chat.headers = {"Retry-After": 7}
    answering(chat, 429, 503, ANSWER)
    assert ask("Answer.", {}) == ANSWER
    assert pauses == [7, 7]


def test_without_retry_after_the_pauses_double(chat, pauses):
    chat.headers, chat.reply = {}, lambda question: 503
    with pytest.raises(NoAnswer, match="status 503"):
        ask("Answer.", {}, background=True)
    assert [int(pause * 2) for pause in pauses] == [1, 2, 4, 8, 16, 32]


def test_only_background_work_waits_beyond_the_timeout(chat, pauses):
    chat.headers = {"Retry-After": 90}
    answering(chat, 429, 429, ANSWER)
    with pytest.raises(NoAnswer, match="status 429"):
        ask("Answer.", {})
    assert ask("Answer.", {}, background=True) == ANSWER
    assert pauses == [90]


def test_a_wrong_key_is_not_tried_again(chat):
    chat.reply = lambda question: 401
    with pytest.raises(NoAnswer, match="status 401"):
        ask("Answer.", {})
    assert len(chat.requests) == 1


def test_retry_after_is_read_as_seconds_or_as_a_date():
    assert seconds_to_wait(formatdate(time.time() + 86_400, usegmt=True)) == pytest.approx(86_400, abs=600)
    given = ["12", "0.5", "-3", "Sun, 06 Nov 1994 08:49:37 GMT", "soon", "nan", "inf", "", None]
    assert list(map(seconds_to_wait, given)) == [12, 0.5, 0, 0, None, None, None, None, None]


@pytest.mark.parametrize(
    ("ending", "target", "azure_key"),
    [
        ("/", "/v1/chat/completions", None),
        ("/?a=1&a=b%2Fc&empty=", "/v1/chat/completions?a=1&a=b%2Fc&empty=", None),
        ("?api-version=2024-10-21", "/v1/chat/completions?api-version=2024-10-21", "own"),
        ("/chat/completions?api-version=1", "/v1/chat/completions?api-version=1", "own"),
    ],
)
def test_the_route_goes_before_the_query(chat, settings, ending, target, azure_key):
    settings.CHAT |= {"url": chat.url + ending, "key": "own"}
    ask("Answer.", {})
    assert chat.requests[0]["target"] == target
    assert chat.requests[0]["headers"].get("api-key") == azure_key


def test_openais_variables_are_not_sent(chat, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer ambient\nX-Team: ambient")
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "ambient")
    settings.CHAT["key"] = "own"
    ask("Answer.", {})
    assert chat.requests[0]["authorization"] == "Bearer own"
    assert "ambient" not in str(chat.requests)


@pytest.mark.parametrize(
    ("line", "whole"), [("The user likes a seat by the window.\n", 5400), ("用户喜欢靠窗的座位。\n", 4500)]
)
def test_a_prompt_that_the_endpoint_cut_is_noticed(chat, line, whole):
    for tokens in (whole, 0, None):
        answering(chat, completion(prompt_tokens=tokens))
        assert ask("Answer.", {"base": line * 600}) == ANSWER
    for tokens in (1500, 2050, 4096):
        answering(chat, completion(prompt_tokens=tokens))
        with pytest.raises(UnusableAnswer, match="cut the prompt"):
            ask("Answer.", {"base": line * 600})


def test_a_merge_whose_prompt_was_cut_goes_to_a_person(bench, chat):
    rest = "".join(f"The user said this on day {day}.\n" for day in range(900))
    base = bench.put("a.md", f"window\n{rest}")
    bench.put("a.md", f"aisle\n{rest}")
    verdict = json.dumps({"decision": "keep_head", "reason": "It is newer."})
    answering(chat, 429, completion(verdict, prompt_tokens=2050))
    [change] = bench.held(put("a.md", f"middle\n{rest}"), src_version=base)["changes"]
    assert "larger context window" in change["reason"]
