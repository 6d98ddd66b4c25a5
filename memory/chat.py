"""A language model behind an endpoint that speaks OpenAI's chat API."""

import json
import logging
import re
import time
from typing import Any

from django.conf import settings

from memory.sentences import Sentence
from memory.waiting import standing_aside

logger = logging.getLogger(__name__)

_LARGEST_ANSWER = 4_000_000
# Reasoning models put their thoughts first, and many models fence their JSON.
_WRAPPED = re.compile(r"\s*(?:<think>.*?</think>\s*)?(?:```(?:json)?\s*(\{.*\})\s*```|(\{.*\}))\s*", re.DOTALL)


class NoAnswer(Exception):
    """Its argument is a sentence with no part of the endpoint's words."""


def model_name() -> str | None:
    return settings.CHAT.get("model") or None


def ask(instructions: str, data: dict[str, Any]) -> dict[str, Any]:
    """`data` goes as JSON in a message of its own, so that untrusted text can't pose as part of the instructions."""
    messages = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
    ]
    with standing_aside():
        body = _post(messages)
    try:
        choice = json.loads(body)["choices"][0]
        if choice.get("finish_reason") not in ("stop", None):
            raise NoAnswer(Sentence("The model's answer was cut off."))
        found = _WRAPPED.fullmatch(choice["message"]["content"])
        if found is None:
            raise ValueError
        return dict(json.loads(found[1] or found[2]))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise NoAnswer(Sentence("The model did not answer in the agreed form.")) from error


def _post(messages: list[Any]) -> bytes:
    # Importing the client takes a second, which only its users should pay.
    import openai

    chat, late = settings.CHAT, NoAnswer(Sentence("The model did not answer in time."))
    deadline, body = time.monotonic() + chat["timeout"], bytearray()
    try:
        with (
            openai.OpenAI(
                base_url=chat["url"], api_key=chat["key"] or "none", timeout=chat["timeout"], max_retries=0
            ) as client,
            client.chat.completions.with_streaming_response.create(model=chat["model"], messages=messages) as response,
        ):
            # The client's own timeout starts again with every byte.
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise late
                if len(body) > _LARGEST_ANSWER:
                    raise NoAnswer(Sentence("The model's answer is too long."))
    except NoAnswer:
        raise
    except openai.APIStatusError as error:
        logger.warning("The chat endpoint answered with status %s.", error.status_code)
        raise NoAnswer(Sentence("The chat endpoint refused the request.")) from error
    except Exception as error:
        # While a body is read, the client lets its HTTP library's own errors through.
        raise (
            late if time.monotonic() >= deadline else NoAnswer(Sentence("The chat endpoint can't be reached."))
        ) from error
    return bytes(body)
