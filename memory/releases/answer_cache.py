"""Caches the chat model's answers in replays, so that a rerun asks only what was not answered yet."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from memory.releases.models import ModelAnswer
from memory.text.encoding import sha256

# A provider can change the model behind a name.
LIFETIME = timedelta(days=7)


class AnswerCache:
    def __init__(self, store_id: int | None) -> None:
        """A replay of files, outside any store, has no `store_id`."""
        self._store_id = store_id

    def get_or_ask(self, prompt: Any, ask: Callable[[], Any]) -> Any:
        """Return this model's earlier answer to the prompt, or call `ask` and keep what it returns."""
        question = sha256(json.dumps([settings.CHAT["url"], settings.CHAT["model"], prompt]).encode())
        row = {"store_id": self._store_id, "question": question}
        if kept := ModelAnswer.objects.filter(**row, created_at__gt=timezone.now() - LIFETIME).first():
            return kept.answer
        return ModelAnswer.objects.create(**row, answer=ask()).answer


def remove_expired_answers() -> None:
    ModelAnswer.objects.filter(created_at__lte=timezone.now() - LIFETIME).delete()
