"""Builds the mixtures with and without the subject of an ablation."""

from dataclasses import replace

from pastview_client._paths import composed
from pastview_client.client import Client
from pastview_client.command.experiments.lines import join_lines, split_lines, without_ending
from pastview_client.command.experiments.trials import Mixture
from pastview_client.errors import InvalidInput


def find_path(mixture: Mixture, path: str, prefix: str) -> str:
    """Return the store's path of a memory, which may be given relative to the prefix."""
    paths = {composed(each): each for each in (*mixture.base, *mixture.overlay)}
    if stored := paths.get(composed(path)) or paths.get(composed(prefix + path)):
        if stored not in mixture.files:
            raise InvalidInput(f"The text of {path} at that version was pruned or forgotten.")
        return stored
    raise InvalidInput(f"There is no memory {path}{f' in {prefix}' if prefix else ''} at that version.")


def find_line(text: str, part: str) -> str:
    """Return the text's line that is `part`, or else the only one that contains it."""
    lines = {without_ending(line) for line in split_lines(text)}
    matches = {part} & lines or {line for line in lines if part in line}
    if len(matches) != 1:
        raise InvalidInput(f"--line must pick one line of the memory, but {len(matches)} lines contain {part!r}.")
    return matches.pop()


def leaving_out(mixture: Mixture, path: str, line: str | None) -> Mixture:
    """Return the mixture without one file, or without every occurrence of a line in that file."""
    lines = split_lines(mixture.files[path])
    kept = [] if line is None else [each for each in lines if without_ending(each) != line]
    overlay = {**mixture.overlay, path: None if line is None else join_lines(kept, like=mixture.files[path])}
    return replace(mixture, overlay=overlay, changes=len(lines) - len(kept))


def with_proposal(mixture: Mixture, client: Client, proposal_id: int, prefix: str) -> Mixture:
    """Return the mixture as merging the proposal would leave it."""
    proposal, overlay = client.read_proposal(proposal_id), dict(mixture.overlay)
    if proposal.state != "open":
        raise InvalidInput(f"Proposal {proposal_id} is {proposal.state}. Only an open one can be tried.")
    for change in proposal.changes:
        if change.conflict or change.erased:
            raise InvalidInput(f"Proposal {proposal_id} can't be merged as it is. Resolve {change.path} first.")
        if not (change.path.startswith(prefix) and change.to.startswith(prefix)):
            raise InvalidInput(f"Proposal {proposal_id} changes {change.path}, which is outside {prefix}.")
    overlay |= {change.path: None for change in proposal.changes}
    overlay |= {change.to: change.merged for change in proposal.changes if change.op != "delete"}
    return replace(mixture, overlay=overlay)
