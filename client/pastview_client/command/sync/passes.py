"""One pass of sync: sends the folder's edits and applies the server's changes, in rounds, until nothing is left."""

import math
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pastview_client.command.server import Server
from pastview_client.command.settings import machine_name
from pastview_client.command.sync import swaps
from pastview_client.command.sync.evidence import event_as_json
from pastview_client.command.sync.folder import find_changes
from pastview_client.command.sync.forgetting import Forgotten, forget, forget_in_journal
from pastview_client.command.sync.loss import Paused, guard_against_loss
from pastview_client.command.sync.outbox import (
    edit_as_json,
    edits_for,
    pending_in_folder,
    pending_in_journal,
    remove_snapshots_of,
    request_sizes,
)
from pastview_client.command.sync.pull import Pull
from pastview_client.command.sync.state import Edit, Link, State, Swap, Tracked
from pastview_client.errors import InvalidInput, PastviewError

_EVENTS_A_REQUEST, _PATHS_A_REQUEST = 100, 1000
# A file that keeps changing must not keep the pass from ending.
_ATTEMPTS_PER_FILE = 3
# A tool call that never ends must not keep the folder's edits waiting for long.
_CALL_SECONDS = 120


class Pass:
    """One pass over a folder, and its outcome.

    With `waits_for_calls`, it leaves a file that a running tool call may have changed to that call's hook.
    """

    def __init__(
        self, root: Path, state: State, server: Server, *, confirm_deletes: bool = False, waits_for_calls: bool = False
    ) -> None:
        self._root, self._state, self._server, self._confirm_deletes = root, state, server, confirm_deletes
        self._waits_for_calls, self._leaving, self._attempts = waits_for_calls, False, Counter[str]()
        self._request_bytes = math.inf
        self.problems: dict[str, str] = {}
        self.notes: list[str] = []
        """Sentences for the user about what happened."""
        self._pull, self.sent = Pull(root, state, self._attempts, self.problems), 0
        self.unfinished = False
        """Whether something is left that another pass may soon be able to do."""

    @property
    def received(self) -> int:
        return self._pull.received

    def run(self, *, leaving: bool = False) -> None:
        """Sync the folder, and save the outcome for `status`. With `leaving`, the server stops listing the machine."""
        state, self._leaving = self._state, leaving
        try:
            self._run_rounds()
        except (PastviewError, OSError) as error:
            state.rollback()
            state.link.error = str(error)
            # A folder whose first contact failed is not linked, so that a mistyped name can simply be corrected.
            if state.link.rules:
                state.commit()
            raise
        state.link.error, state.link.synced_at, state.link.problems = "", time.time(), self.problems
        state.commit()
        self.unfinished |= bool(state.rows(Swap)) or any(file.outdated for file in state.files.values())

    def start_over(self, link: Link) -> None:
        """Make the next run a first sync with `link`."""
        old = self._state.link
        # Without the bases, a text that was forgotten meanwhile could no longer be found in the files.
        if old.after is not None and (old.url, old.store) == (link.url, link.store):
            swaps.recover(self._root, self._state)
            self._apply_forgetting()
        if (old.url, old.store, old.prefix) != (link.url, link.store, link.prefix):
            self._state.journal.clear()
        self._state.start_over(link)

    def _run_rounds(self) -> None:
        state, must_fetch = self._state, True
        if state.link.after is not None and not self._root.is_dir():
            raise Paused(f"{self._root} is missing, so nothing was synced. To download it again, use --start-over.")
        swaps.recover(self._root, state)
        while True:
            if state.link.must_forget:
                self._apply_forgetting()
            events, edits = ([], []) if state.link.after is None else self._fill_outbox()
            if not (must_fetch or events or edits or self._wanted() or state.link.after is None):
                return
            must_fetch = not self._run_round(*self._fitting(events, edits))

    def _fitting(self, events: list[dict[str, Any]], edits: list[Edit]) -> tuple[list[dict[str, Any]], list[Edit]]:
        """Return as many of the events, and then of the edits, as a request may carry. That is at least one."""
        if self._request_bytes == math.inf:
            return events, edits
        count = max(1, sum(total <= self._request_bytes for total in accumulate(request_sizes(events, edits))))
        return events[:count], edits[: max(0, count - len(events))]

    def _send_less(self, events: list[dict[str, Any]], edits: list[Edit]) -> None:
        """Halve the request size after one was too large. Give up on an event or an edit that is too large alone."""
        if len(events) + len(edits) > 1:
            self._request_bytes = sum(request_sizes(events, edits)) // 2
            return
        cause = "it is too large for the server, or for a proxy in front of it (HTTP 413)"
        if edits:
            self._apply_result(edits[0], {"refusal": cause})
        else:
            self._state.journal.remove_events(events)
            self.notes.append(f"A step of a session was not recorded: {cause}")

    def _post(self, route: str, **body: object) -> Any:
        return self._server.send("POST", f"stores/{quote(self._state.link.store, safe='')}/{route}", body)

    def _fill_outbox(self) -> tuple[list[dict[str, Any]], list[Edit]]:
        """Return the next edits, with the events that came before them. Edits that may have been sent come first."""
        state, changes = self._state, find_changes(self._root, self._state)
        guard_against_loss(self._root, state, changes, confirmed=self._confirm_deletes)
        for file in changes.restamped:
            state.save(file)
        self.problems |= changes.problems
        state.link.excluded = changes.excluded
        # The calls are read before the snapshots, so that a call which ends meanwhile is seen in one of them.
        calls = state.journal.running_calls(_CALL_SECONDS) if self._waits_for_calls else []
        awaited = {path for path in [*changes.edited, *changes.gone] if any(call.can_write(path) for call in calls)}
        self.unfinished = changes.unsettled or bool(awaited)
        recorded = pending_in_journal(state, changes, self.problems)
        events = state.journal.events(recorded.recorded_at if recorded else None, _EVENTS_A_REQUEST)
        edits = [edit for edit in state.rows(Edit) if not (edit.displaced and edit.path in self.problems)]
        if edits or len(events) == _EVENTS_A_REQUEST:
            return events, edits
        in_folder = pending_in_folder(self._root, changes, lambda path: path not in awaited and self._may_attempt(path))
        for edit in (edits := edits_for(state, recorded or in_folder)):
            state.save(edit)
            if recorded:
                self._attempts[edit.path] = self._attempts[edit.to] = 0
        if edits:
            state.commit()
        return events, edits

    def _may_attempt(self, path: str) -> bool:
        return (
            not self._state.file(path).proposal
            and path not in self.problems
            and self._attempts[path] < _ATTEMPTS_PER_FILE
        )

    def _wanted(self) -> list[str]:
        """Return the paths whose text on the server is still to be fetched, and could be applied."""
        outdated = (file.path for file in self._state.files.values() if file.outdated)
        return [path for path in outdated if self._may_attempt(path)][:_PATHS_A_REQUEST]

    def _run_round(self, events: list[dict[str, Any]], edits: list[Edit]) -> bool:
        """Send one request, and apply its answer. Return False if the server's changes are still to be fetched."""
        state, link, wanted = self._state, self._state.link, self._wanted()
        prefix = link.prefix or ""
        try:
            answer = self._post(
                "folder-sync",
                machine=machine_name(),
                agent=link.agent,
                leaving=self._leaving,
                prefix=link.prefix,
                after=link.after,
                forgetting=link.forgetting,
                events=[event_as_json(event, prefix) for event in events],
                edits=[edit_as_json(edit, prefix) for edit in edits],
                wanted=[prefix + path for path in wanted],
                proposals=sorted({file.proposal for file in state.files.values() if file.proposal})[:_PATHS_A_REQUEST],
            )
        except InvalidInput as refusal:
            if refusal.status == 413 and (events or edits):
                self._send_less(events, edits)
                return False
            # None of it was written, and sending the same again would fail for ever.
            state.journal.remove_events(events)
            remove_snapshots_of(state, edits)
            self._empty_outbox()
            raise
        if answer["data_version"] is None:
            self._rejoin(answer["forgetting"], answer["decided"])
            return False
        self._apply_results(edits, answer["results"])
        if link.after is not None and answer["forgetting"] != link.forgetting:
            link.must_forget = True
            self._empty_outbox()
            return False
        state.journal.remove_events(events)
        if answer["events_refusal"]:
            self.notes.append(f"A session was not recorded: {answer['events_refusal']}")
        return self._receive(answer)

    def _receive(self, answer: dict[str, Any]) -> bool:
        """Apply the server's rules, decisions and files. Return False if all files must now be fetched again."""
        state, link = self._state, self._state.link
        if link.after is None:
            self._root.mkdir(parents=True, exist_ok=True)
            link.inode = self._root.stat().st_ino
        readable = answer["rules"]["readable"]
        same_access: bool = link.rules.get("readable", readable) == readable
        link.prefix, link.rules, link.forgetting = answer["prefix"], answer["rules"], answer["forgetting"]
        self._apply_decisions(answer["decided"])
        # The files of a folder that has become readable may be older than this version.
        link.after = answer["data_version"] if same_access else 0
        if not same_access:
            for file in list(state.files.values()):
                if not (answer["prefix"] + file.path).startswith(tuple(readable)):
                    state.mark_outdated(file)
        self._pull.apply(answer["files"])
        return same_access

    def _rejoin(self, forgetting: int, decided: dict[str, str]) -> None:
        """Drop the bases that the server's history lacks, as after a recovery. Their files are then sent again."""
        state = self._state
        self.notes.append("The server's history is not the one that this folder knew, so the two were merged anew.")
        # The server may have given the ids of these files' changes to other texts.
        doubtful = {
            path
            for path, file in state.files.items()
            if (decided.get(str(file.proposal)) == "unknown" if file.proposal else file.change)
        }
        for path in {*doubtful, *self._remove_forgotten(forgetting, doubtful)}:
            file = state.file(path)
            # From the lost revision's memory id and version, the server can find the text that the file descends from.
            descends = file.sha256 and not file.proposal and path not in doubtful
            named = Tracked(path, memory=file.memory, version=file.version) if descends else Tracked(path)
            state.set_base(replace(named, outdated=True), None)
        state.link.after = 0
        self._empty_outbox()

    def _empty_outbox(self) -> None:
        """Empty the outbox, and commit. A displaced edit stays, since the folder has no copy of it."""
        for edit in self._state.rows(Edit):
            if not edit.displaced:
                self._state.remove(edit)
        if self._state.link.rules:
            self._state.commit()

    def _apply_results(self, edits: list[Edit], results: list[dict[str, Any]]) -> None:
        by_id = {edit.id: edit for edit in edits}
        for result in results:
            self._apply_result(by_id[result["id"]], result)
        if answered := [by_id[result["id"]] for result in results if by_id[result["id"]].recorded_at]:
            # A hook must find either the snapshot or the base that it has become.
            self._state.commit()
            remove_snapshots_of(self._state, answered)

    def _apply_result(self, edit: Edit, result: dict[str, Any]) -> None:
        """Take an edit out of the outbox. Unless the server refused it, its text becomes the file's base."""
        state = self._state
        self._attempts.update({edit.path, edit.to})
        if result["refusal"]:
            self.problems |= dict.fromkeys({edit.path, edit.to}, result["refusal"])
            if not edit.displaced:
                state.remove(edit)
            return
        state.remove(edit)
        if result["forgotten"]:
            self.notes.append(f"{edit.to} was not sent, because it is a copy of a text that was forgotten.")
        elif not result["proposal"]:
            self.sent += 1
        elif edit.displaced:
            # Any other edit that waits for review is listed with the held files.
            self.notes.append(f"{edit.to} waits for review as proposal {result['proposal']}.")
        if edit.displaced:
            state.mark_outdated(state.file(edit.path))
            return
        held = {"proposal": result["proposal"], "outdated": True}
        state.set_base(Tracked(edit.path, **held), None)
        ids = {"memory": result["memory"], "version": result["data_version"], "change": result["change"]}
        state.set_base(Tracked(edit.to, **ids, **held), edit.text)

    def _apply_decisions(self, decided: dict[str, str]) -> None:
        """Resume syncing the files whose proposals were merged or rejected, or are unknown to the server."""
        for file in list(self._state.files.values()):
            if (decision := decided.get(str(file.proposal))) == "unknown":
                self.notes.append(f"The server does not know proposal {file.proposal}, so {file.path} is sent again.")
                self._state.set_base(Tracked(file.path, outdated=True), None)
            elif decision:
                self.notes.append(f"Proposal {file.proposal} for {file.path} was {decision}.")
                file.proposal = None
                self._state.mark_outdated(file)

    def _apply_forgetting(self) -> None:
        self._remove_forgotten(self._state.link.forgetting)
        self._state.commit()

    def _remove_forgotten(self, forgetting: int, doubtful: Collection[str] = ()) -> list[str]:
        """Apply the forgettings after `forgetting`, and return the paths whose bases the server does not know.

        The bases at the `doubtful` paths count as texts of the folder's version, which the server lacks.
        """
        state = self._state
        files = [file for file in state.files.values() if file.sha256]
        texts = [
            {"memory": file.memory, "data_version": state.link.after}
            if file.path in doubtful
            else {"memory": file.memory, "data_version": file.version, "change": file.change}
            for file in files
        ]
        answer = self._post("folder-sync/forgotten", forgetting=forgetting, texts=texts)
        forget(self._root, state, Forgotten.of(state, files, answer["removals"]))
        if answer["forgetting"] != forgetting:
            forget_in_journal(self._root, state.journal)
        state.link.forgetting, state.link.must_forget = answer["forgetting"], False
        return [files[index].path for index in answer["unknown"]]
