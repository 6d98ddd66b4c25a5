"""Asks a language model for a JSON object, through an endpoint that speaks OpenAI's chat API."""

import json
import logging
import re
import string
from typing import Any

from django.conf import settings

from memory.core.messages import Message
from memory.core.waiting import long_wait

logger = logging.getLogger(__name__)

MALFORMED = Message("The model did not answer in the agreed form.")
_FILTERED = Message("The chat endpoint's content filter blocked the question or the answer.")
_PROMPT_TOO_LONG = Message("The text does not fit into the model's context window.")
_PROMPT_CUT = Message("The chat endpoint cut the prompt short. Give the model a larger context window.")
_ERRORS_OF_ONE_PROMPT = {"content_filter": _FILTERED, "context_length_exceeded": _PROMPT_TOO_LONG}

_LARGEST_ANSWER = 4_000_000
_ATTEMPTS, _BACKGROUND_ATTEMPTS, _BACKGROUND_SECONDS = 4, 7, 300
# Different servers use different values of finish_reason for an answer that the model completed.
_FINISHED = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"}

_REASONING_START, _REASONING_END, _MOST_REASONING_TAGS = "<think>", "</think>", 20
_OBJECT_START = re.compile(r'\{\s*["}]')

_UNSPACED, _PUNCTUATION = r"\u2e80-\ud7ff\uf900-\ufaff", re.escape(string.punctuation)
# Tokenizers first split a text into roughly these pieces, so their number is a lower bound for its tokens: two Chinese,
# Japanese or Korean characters, three digits, a word with one mark before it, or a run of marks.
_PIECE = re.compile(
    rf"[{_UNSPACED}]{{1,2}}|\d{{1,3}}|[{_PUNCTUATION}]?[^\s\d{_PUNCTUATION}{_UNSPACED}]+|[{_PUNCTUATION}]+"
)
_CONTEXT_WINDOWS = [2**power for power in range(9, 21)]


class NoAnswer(Exception):
    """The model gave no answer. `reason` is safe to show, since it quotes nothing from the endpoint."""

    def __init__(self, reason: Message) -> None:
        super().__init__(reason)
        self.reason = reason


class UnusableAnswer(NoAnswer):
    """The endpoint works, but its answer to this one question can't be used."""


def model_name() -> str | None:
    return settings.CHAT.get("model") or None


def ask(instructions: str, data: dict[str, Any], *, background: bool = False) -> dict[str, Any]:
    """Ask the chat model, and return the JSON object that it answers with, or raise `NoAnswer`.

    `data` is sent as JSON in a separate message, so that untrusted text can't pose as part of the instructions. Retries
    stop at the chat timeout, or five minutes later for `background` work, for which no request is waiting.
    """
    question = json.dumps(data, ensure_ascii=False)
    with long_wait():
        body = _post([{"role": "system", "content": instructions}, {"role": "user", "content": question}], background)
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        if _was_truncated(f"{instructions}\n{question}", (completion.get("usage") or {}).get("prompt_tokens")):
            raise UnusableAnswer(_PROMPT_CUT)
        ending = (choice.get("finish_reason") or "stop").lower()
        if ending == "content_filter":
            raise UnusableAnswer(_FILTERED)
        if ending not in _FINISHED:
            raise UnusableAnswer(Message("The model's answer was cut off."))
        return _object_after_reasoning(_text_of(choice["message"]["content"]))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise UnusableAnswer(MALFORMED) from None


def _post(messages: list[dict[str, str]], background: bool) -> bytes:
    # Every command imports this module, and only those that use a model should pay for the HTTP client.
    from memory.llm import transport

    chat = settings.CHAT
    try:
        return transport.post(
            chat,
            "/chat/completions",
            {"model": chat["model"], "messages": messages},
            attempts=_BACKGROUND_ATTEMPTS if background else _ATTEMPTS,
            seconds_each=chat["timeout"],
            seconds_in_all=chat["timeout"] + (_BACKGROUND_SECONDS if background else 0),
            most_bytes=_LARGEST_ANSWER,
        )
    except transport.Refused as refusal:
        logger.warning("The chat endpoint answered with status %s.", refusal.status)
        if refusal.code in _ERRORS_OF_ONE_PROMPT:
            raise UnusableAnswer(_ERRORS_OF_ONE_PROMPT[refusal.code]) from None
        reason = Message("The chat endpoint refused the request, with status {status}.", status=refusal.status)
        raise NoAnswer(reason) from None
    except transport.AnswerTooLong:
        raise UnusableAnswer(Message("The model's answer is too long.")) from None
    except transport.TimedOut:
        raise NoAnswer(Message("The model did not answer in time.")) from None
    except transport.UnreachableEndpoint:
        raise NoAnswer(Message("The chat endpoint can't be reached.")) from None


def _was_truncated(prompt: str, tokens: Any) -> bool:
    """Return whether the endpoint's count of prompt tokens shows that it silently cut the prompt, as Ollama does.

    The model's tokenizer is unknown, so this looks for a count that is too low for any, or that fills a window exactly.
    """
    if not isinstance(tokens, int) or tokens <= 0:
        return False
    usual = len(prompt.encode(errors="replace")) / 4
    if usual < _CONTEXT_WINDOWS[0]:
        return False
    fewest = min(len(_PIECE.findall(prompt)), usual)
    fills_a_window = any(abs(tokens - window) <= 4 for window in _CONTEXT_WINDOWS)
    return tokens < 0.75 * fewest or (fills_a_window and tokens + 4 < usual)


def _text_of(content: Any) -> str:
    """Return a message's text. Some servers send a list of parts, of which those with reasoning are left out."""
    if isinstance(content, str):
        return content
    parts = ({"text": part} if isinstance(part, str) else part for part in content)
    return "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))


def _object_after_reasoning(text: str) -> dict[str, Any]:
    """Return the one JSON object that follows the model's <think> section, or raise ValueError.

    The opening tag may be missing, since some chat templates put it into the prompt. The closing tag may also occur in
    a memory that the model quotes, so the text after each occurrence is tried in turn.
    """
    for _ in range(_MOST_REASONING_TAGS):
        if (answer := _only_object(text)) is not None:
            return answer
        text = text.partition(_REASONING_END)[2]
    raise ValueError


def _only_object(text: str) -> dict[str, Any] | None:
    """Return the text's JSON object, or None unless it has exactly one and no <think> tag. Prose may surround it."""
    if (start := _OBJECT_START.search(text)) is None:
        return None
    try:
        answer, end = json.JSONDecoder().raw_decode(text, start.start())
    except ValueError:
        return None
    around = text[: start.start()] + text[end:]
    if _REASONING_START in around or _REASONING_END in around or _OBJECT_START.search(text, end):
        return None
    return dict(answer)
