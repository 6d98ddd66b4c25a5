"""Says what a release candidate needs before it can go on to its next stage."""

import math
from typing import NamedTuple

from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.releases.deploy import canary, candidates, shadow
from memory.releases.inputs import require_new_version
from memory.releases.models import Candidate, Stage, Status
from memory.text import versions


class NextStep(NamedTuple):
    waits_for: list[str]
    """Sentences that say what the candidate waits for. There are none once it is published or rejected."""
    is_open: bool = False
    """Whether an owner can take the step at once."""


def next_step(candidate: Candidate) -> NextStep:
    if candidate.status == Status.PROPOSED:
        return NextStep([Message("It waits for a replay, which needs held-out cases.")])
    if candidate.status == Status.REPLAYING:
        return NextStep([Message("It waits for its replay to finish.")])
    if candidate.status != Status.REVIEW_REQUIRED:
        return NextStep([])
    match candidate.stage:
        case Stage.SHADOW:
            return _in_the_shadow(candidate)
        case Stage.CANARY:
            return NextStep(_in_the_canary(candidate))
        case Stage.PAUSED:
            return NextStep([Message("It waits for an owner to resume the canary, or to roll it back.")], True)
        case Stage.READY:
            return NextStep([Message("It waits for an owner to publish it.")], True)
    return _before_the_shadow(candidate)


def _before_the_shadow(candidate: Candidate) -> NextStep:
    try:
        candidates.require_current_parent(candidate)
        candidates.require_current_run(candidate)
        if candidate.stage == Stage.NONE:
            return NextStep([Message("It waits for the approval of an owner other than its author.")], True)
        shadow.require_none_under_way(candidate.store)
        require_new_version(candidate.store, candidate.release.schema)
    except Conflict as obstacle:
        return NextStep([obstacle.detail])
    return NextStep([Message("It waits for an owner to start the shadow.")], True)


def _in_the_shadow(candidate: Candidate) -> NextStep:
    compared, policy = canary.count_compared(candidate), candidate.policy.shadow
    if compared < policy.min_reads:
        progress = Message(
            "The shadow has compared {count:,} of the {least:,} searches that the policy asks for. "
            "It repeats {share:.0%} of the searches that agents make.",
            count=compared,
            least=policy.min_reads,
            share=policy.sample,
        )
        return NextStep([progress])
    if candidate.last_stage == Stage.SHADOW:
        return NextStep([Message("It waits for an owner to publish it.")], True)
    return NextStep([Message("It waits for an owner to start the canary.")], True)


def _in_the_canary(candidate: Candidate) -> list[str]:
    window, policy = canary.current_window(candidate), candidate.policy.canary
    sentences: list[str] = [
        Message(
            "The canary is at step {step} of {steps}, in which {share:.0%} of new tasks use the candidate.",
            step=sum(share <= window.share for share in policy.steps),
            steps=len(policy.steps),
            share=window.share,
        )
    ]
    if (finished := window.canary.finished) < policy.min_tasks:
        sentences.append(
            Message(
                "Finished tasks that this step needs: {least:,}. It has {count:,}.",
                least=policy.min_tasks,
                count=finished,
            )
        )
    if (seconds := policy.window_seconds - (versions.now() - window.started_at) / 1000) > 0:
        sentences.append(Message("Minutes that this step still has to run: {count:,}.", count=math.ceil(seconds / 60)))
    return [*sentences, Message("It then goes on by itself, unless it finds a problem.")]
