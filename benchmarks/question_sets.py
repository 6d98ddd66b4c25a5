"""The questions of the search benchmarks, with the files that answer them. The labels are model-labelled."""

import json
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).parent


class Question(NamedTuple):
    number: int
    """The place in its set, counted from 1. Only questions with an even number may be used for tuning."""
    text: str
    group: str
    batch: int
    """The index of the batch after which it is asked."""
    right_paths: frozenset[str]
    prefix: str | None = None


def engineering_questions():
    rows = map(json.loads, (_FOLDER / "engineering-notes.questions.jsonl").read_bytes().splitlines())
    return [
        Question(
            number,
            row["question"],
            "overwritten" if row["overwritten"] else "current",
            row["batch"],
            frozenset([row["path"], *row["also"]]),
        )
        for number, row in enumerate(rows, 1)
    ]


def chinese_questions(data, last_batch):
    """Return each question twice: asked of its user's folder, and of the whole store."""
    answers = json.loads((_FOLDER / "chats-zh.answers.json").read_bytes())
    rows = [
        (f"{user}/", text, frozenset(f"{user}/{day}.md" for day in right_days))
        for line in (data / "chats-zh.questions.jsonl").read_bytes().splitlines()
        for user, texts in json.loads(line).items()
        for text, right_days in zip(texts, answers[user], strict=True)
    ]
    return [
        Question(number, text, group, last_batch, right_paths, folder if within_folder else None)
        for group, within_folder in (("the user's folder", True), ("the whole store", False))
        for number, (folder, text, right_paths) in enumerate(rows, 1)
    ]


def by_group(questions):
    groups = {}
    for question in questions:
        groups.setdefault(question.group, []).append(question)
    return groups


def answered(questions, rankings, depth):
    """Return the questions that have a right file among the first `depth` paths of their ranking."""
    return {question for question in questions if question.right_paths.intersection(rankings[question][:depth])}
