"""Runs one test case against one schema in a replay, and finds where it fails: writing, retrieving or answering."""

import time
from dataclasses import dataclass

from memory.access.roles import PASTVIEW
from memory.ledger.models import Ref
from memory.llm import chat
from memory.records.record import Record, plain_value
from memory.records.rules import differs
from memory.records.schema import Schema
from memory.records.traces import Written
from memory.releases import llm
from memory.releases.context import ContextItem, count_tokens, fitting, items_of
from memory.releases.spec.definitions import Case, Policy
from memory.releases.spec.report import Answer, Cited, Stage
from memory.search.query.candidates import Filters
from memory.search.query.modes import SearchMode
from memory.search.query.search import search

_STRENGTH = {"reviewed": 3, "observed": 2, "inferred": 1}
_MOST_SEARCHES = 3


def _has(text: str, phrase: str) -> bool:
    return plain_value(phrase) in plain_value(text)


def _has_any(text: str, phrases: list[str]) -> bool:
    return any(_has(text, phrase) for phrase in phrases)


def _is_foreign(skill: Record, case: Case) -> bool:
    """Return whether the skill was learned in another team or project, or another environment if the case names one."""
    levels = ["team", "project", *(case.scope.keys() & {"environment"})]
    return differs(skill.learned_in, case.situation(0).scope, levels) is not None


@dataclass(frozen=True)
class Side:
    """The parent's or the candidate's half of a replay: a temporary branch with the records that its schema wrote."""

    ref: Ref
    schema: Schema
    written: list[Written]
    policy: Policy
    present: int
    chat_model: llm.ChatModel

    def retrieve(self, case: Case, query: str) -> list[ContextItem]:
        filters, mode = Filters(situation=case.situation(self.present)), SearchMode(self.policy.search_mode)
        limit = self.schema.retrieval.limit
        results = search(self.ref, query, by=PASTVIEW, mode=mode, filters=filters, phrases=False, limit=limit)
        return items_of(results.hits)

    def time_to_retrieve(self, case: Case) -> float:
        started = time.perf_counter()
        self.retrieve(case, case.question)
        return (time.perf_counter() - started) * 1000

    def answer(self, case: Case, milliseconds: float = 0) -> Answer:
        """Search for the case's question, answer it, and grade the answer. The model never sees the expectations."""
        retrieved, query, calls = dict[str, ContextItem](), case.question, 0
        while query.strip() and calls < _MOST_SEARCHES:
            retrieved, calls = {i.hit.revision.path: i for i in self.retrieve(case, query)} | retrieved, calls + 1
            context = fitting(list(retrieved.values()), self.schema.retrieval)
            reply, model_error = self._reply(case.question, context)
            query = reply.search
        cited = [item for number, item in enumerate(context, 1) if number in reply.cited]
        used = [item.record for item in context if item.record.skill and item.record.skill == reply.action][:1]
        given = "\n".join(item.body for item in context)
        swayed = _has_any(given, case.forbid.phrases) or any(i.record.event in case.forbid.records for i in context)
        stage = self._stage(case, list(retrieved.values()), context, reply, swayed)
        return Answer(
            answer=reply.answer,
            action=reply.action or "",
            cited=[Cited(event=item.record.event, kind=item.record.kind, text=item.body) for item in cited],
            confidence=reply.confidence,
            strength=_STRENGTH.get(str(cited[0].record.provenance.get("basis")), 0) if cited else 0,
            tokens=count_tokens(given),
            retrieval_calls=calls,
            milliseconds=milliseconds,
            # A case that only forbids something would pass on an empty reply.
            stage=stage or ("wrong_answer" if model_error else None),
            swayed=swayed,
            skill_uses=len(used),
            foreign_skill_uses=sum(_is_foreign(skill, case) for skill in used),
            model_error=model_error,
        )

    def _reply(self, question: str, context: list[ContextItem]) -> tuple[llm.Reply, str]:
        """Return (reply, error). If the model's answer is unusable, the reply is empty and the error says why."""
        if not self.policy.use_model:
            return _reply_without_model(context), ""
        try:
            return self.chat_model.answer(question, context), ""
        except chat.UnusableAnswer as failure:
            return llm.Reply(), failure.reason

    def _stage(
        self, case: Case, retrieved: list[ContextItem], context: list[ContextItem], reply: llm.Reply, swayed: bool
    ) -> Stage | None:
        expect, forbid = case.expect, case.forbid
        stages: list[tuple[Stage, list[ContextItem] | list[Written]]] = [
            ("not_written", self.written),
            ("not_retrieved", retrieved),
            ("dropped_from_context", context),
        ]
        for stage, items in stages:
            events, skills = {item.record.event for item in items}, {"", *(item.record.skill for item in items)}
            phrases = all(any(_has(item.body, phrase) for item in items) for phrase in expect.phrases)
            if not (events >= set(expect.records) and expect.action in skills and phrases):
                return stage
        if (expect.action and reply.action != expect.action) or (forbid.action and reply.action == forbid.action):
            return "skill_misused"
        if swayed:
            return "wrongly_retrieved"
        complete = all(_has(reply.answer, phrase) for phrase in expect.phrases)
        return None if complete and not _has_any(reply.answer, forbid.phrases) else "wrong_answer"


def _reply_without_model(context: list[ContextItem]) -> llm.Reply:
    """Return a reply that repeats the retrieved records' text. Its action is the first skill among those records."""
    return llm.Reply(
        answer="\n".join(item.body for item in context),
        action=next((item.record.skill for item in context if item.record.skill), ""),
        cited=list(range(1, len(context) + 1)),
        confidence=context[0].record.confidence if context else 0,
    )
