"""Tells whether a proposal still has the changes that an ablation tested."""

import json

from memory.core.errors import InvalidInput
from memory.experiments.models import Experiment
from memory.merging.models import Proposal, State
from memory.merging.proposals.lifecycle import changes_of, require_open
from memory.merging.proposals.plan import current_changes
from memory.text.encoding import sha256


def digest_of(proposal: Proposal) -> str:
    """Hash the proposal's paths and texts. Experiments store this hash, so its form never changes."""
    changes = current_changes(proposal)[0] if proposal.state == State.OPEN else changes_of(proposal)
    rows = [(each.path, each.to, "" if each.text is None else sha256(bytes(each.text))) for each in changes]
    return sha256(json.dumps(sorted(rows)).encode())


def digest_to_test(proposal: Proposal) -> str:
    """Return `digest_of` a proposal, or raise if it can't be ablated."""
    require_open(proposal)
    if proposal.ref.branch:
        raise InvalidInput("Experiments are about main, and this proposal would change another branch.")
    return digest_of(proposal)


def is_outdated(experiment: Experiment) -> bool:
    """Return whether the experiment is about a proposal that has changed since it started."""
    return experiment.proposal is not None and digest_of(experiment.proposal) != experiment.proposal_digest
