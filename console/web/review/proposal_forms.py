"""The forms of an open proposal, and the actions of its buttons.

The page is one HTML form. So every button sends all that was chosen and typed, and the next page can show it again.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from console.web.common.context import StoreContext
from console.web.common.templatetags import language
from console.web.forms.base import Form, ReasonForm, form_errors
from console.web.forms.fields import ActionField, CheckboxField, ChoiceField, NumberField, RawTextField, TextField
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, StaleHead, for_field
from memory.merging.models import Proposal, ProposedChange
from memory.merging.proposals import decide, review
from memory.merging.proposals.plan import ProposalPlan, text_digest
from memory.merging.three_way import MergeResult
from memory.operations.base import execute
from memory.tasks.outcomes import rollout
from memory.text.encoding import sha256
from memory.text.textarea import apply_typing, as_typed

_ONE_SIDE = {"head": _("Keep the head"), "candidate": _("Take the proposed text, over the head’s changes")}


class ReviewForm(ReasonForm):
    """The inputs that concern the whole proposal."""

    act = ActionField("comment", "approve", "resolve", "merge", "reject", "share", "withdraw")
    plan = TextField()
    result = TextField()
    comment = TextField(_("Comment on the whole proposal"))
    override = CheckboxField(_("Approve my own proposal, as the sole owner. The audit log records this."))
    rest = ChoiceField(_("Conflicts on the later pages"), _ONE_SIDE)
    percent = NumberField(_("Percent of new tasks that read the branch"), min_value=0, max_value=100)
    withdrawal_reason = TextField(_("Reason for withdrawing"))


class FileForm(Form):
    """The inputs that concern one file of the proposal."""

    act = ActionField("comment", "viewed", "unviewed")
    head = NumberField()
    """The id of the revision that the page showed as the head."""
    digest = TextField()
    """The hash of the proposed text that the page showed."""
    line = NumberField(_("New line"), {"min": 1, "max": 9_999_999})
    comment = TextField(_("Your comment"))
    take = ChoiceField(
        _("Your choice"), dict.fromkeys(["", "merged", "head", "candidate", "text"], ""), widget=forms.RadioSelect
    )
    text = RawTextField(pgettext_lazy("merged text", "Result"), {"rows": 12})
    offered = TextField()
    """The hash of what `text` held before any typing. It is empty if the page offered no choice."""


class FileReview:
    """One changed file of an open proposal, with what the reviewer has chosen and typed for it."""

    def __init__(
        self, page: StoreContext, posted: Mapping[str, object], change: ProposedChange, item: MergeResult
    ) -> None:
        self.change, self.item, self.digest = change, item, text_digest(item)
        self.head_id, self.editable = item.head and item.head.id, item.editable(page.store.encodings)
        self.form = page.form(FileForm, prefix=_prefix(change), data=posted if was_sent(change, posted) else None)
        self.sent = self.form.sent_values()
        self.outdated = self.form.is_bound and (self.sent.head, self.sent.digest) != (self.head_id, self.digest)

    @property
    def has_choice(self) -> bool:
        """Whether the reviewer chose something other than the default, which is the three-way merge."""
        return bool(self.sent.offered) and self.sent.take != "merged"

    @property
    def choice(self) -> decide.ReviewerChoice:
        return decide.ReviewerChoice(self.sent.take or "merged", self._typed.encode())

    @property
    def _typed(self) -> str:
        return apply_typing(self.editable, self.sent.text) if self.sent.text else ""

    def act(self, proposal: Proposal, by: Caller) -> None:
        """Carry out the action of this file's button, if one was pressed."""
        path, sent = self.change.path, self.sent
        with form_errors([self.form], field="comment"):
            if sent.act == "comment":
                if sent.line and sent.digest != self.digest:
                    raise StaleHead("The file has changed. Check the line number, and comment again.", field="line")
                review.comment(proposal, sent.comment, by=by, path=path, line=sent.line)
                self.form.show(comment="", line="")
            elif sent.act:
                review.mark_viewed(proposal, path, sent.digest if sent.act == "viewed" else None, by=by)

    def check_choice(self) -> None:
        """Add an error to the form if the file can't be merged as chosen."""
        with form_errors([self.form], field="text" if self.sent.take == "text" else "take"):
            if self.sent.offered and not self.sent.take:
                raise InvalidInput("Choose what to do with this file.")
            decide.apply_choice(self.item, self.choice)

    def prepare_form(self, proposal: Proposal, by: Caller) -> None:
        """Fill the form for the next page. A choice that was made for other texts has to be made again."""
        take, text = self.sent.take, self.editable
        if not self.has_choice:
            take = None if self.item.conflict else "merged"
        elif self.outdated:
            take = None
        if self.item.diverged and self.sent.offered and (self.sent.text or self.sent.take == "text"):
            if not self.outdated:
                text = self._typed
            elif _typed_digest(self.sent.text) != self.sent.offered:
                # Otherwise the typed text would undo the newer change to the head.
                text = decide.carried_over(proposal, self.item, self.sent.head, self._typed, by=by)
        offered = _typed_digest(self.editable)
        self.form.show(head=self.head_id, digest=self.digest, take=take, text=text, offered=offered)
        self.form.fields["take"].widget.choices = list(self._options().items())
        self.form.fields["text"].widget.attrs["lang"] = language(text)

    def _options(self) -> Mapping[str, object]:
        if not self.item.diverged:
            return {"merged": _("Apply it"), "head": _ONE_SIDE["head"]}
        options = {"merged": _("Take both changes"), **_ONE_SIDE, "text": _("Write the result")}
        if self.item.proposed.op == "delete":
            options["candidate"] = _("Delete it")
        if self.item.conflict:
            del options["merged"]
        return options


def _prefix(change: ProposedChange) -> str:
    return sha256(change.path.encode())[:16]


def was_sent(change: ProposedChange, posted: Mapping[str, object]) -> bool:
    """Return whether the posted form includes this file."""
    return f"{_prefix(change)}-digest" in posted


def _typed_digest(text: str) -> str:
    return sha256(as_typed(text).encode())


def act_on(proposal: Proposal, plan: ProposalPlan, form: Form, files: Sequence[FileReview], by: Caller) -> None:
    """Carry out the action of the button that was pressed, or add an error to the form that prevents it."""
    for file in files:
        file.act(proposal, by)
    data = form.sent_values()
    with form_errors([form]):
        match data.act:
            case "comment":
                with for_field("comment"):
                    review.comment(proposal, data.comment, by=by)
                form.show(comment="")
            case "approve":
                _require_override(proposal, data, by)
                if any(file.has_choice for file in files):
                    raise InvalidInput("An approval is of the proposal as it stands. To make these choices, merge it.")
                review.approve(proposal, data.result, by=by, override=data.override)
            case "resolve":
                _resolve(proposal, plan, data, files, by)
            case "merge":
                execute(decide.MergeProposal(proposal), by=by, reason=data.reason, expected_plan=data.plan)
            case "reject":
                decide.reject(proposal, by=by, reason=data.reason)
            case "share":
                by.require(Permission.MANAGE)
                if data.percent is None:
                    raise InvalidInput("Give a number from 0 to 100.", field="percent")
                rollout.set_share(proposal, data.percent / 100, by=by)
            case "withdraw":
                with for_field("withdrawal_reason"):
                    rollout.withdraw(proposal, by=by, reason=data.withdrawal_reason)
                form.show(withdrawal_reason="")


def needs_override(proposal: Proposal, by: Caller) -> bool:
    """Return whether the caller could approve the proposal only by overriding the rule against self-approval."""
    return not proposal.ref.branch and review.is_author(proposal, by) and review.is_sole_owner(proposal, by)


def _require_override(proposal: Proposal, data: SimpleNamespace, by: Caller) -> None:
    if not data.override and needs_override(proposal, by):
        raise InvalidInput(
            "Authors can't approve their own proposal. As the sole owner you may override that.", field="override"
        )


def _resolve(
    proposal: Proposal, plan: ProposalPlan, data: SimpleNamespace, files: Sequence[FileReview], by: Caller
) -> None:
    """Merge the proposal with the reviewer's choices."""
    # If the page is stale, `execute` says so, and errors about choices for the old texts would only confuse.
    if data.plan == plan.fingerprint:
        for file in files:
            file.check_choice()
        _require_override(proposal, data, by)
    if not any(file.form.errors for file in files):
        choices = {path: decide.ReviewerChoice(data.rest) for path in plan.conflicts}
        choices |= {file.change.path: file.choice for file in files}
        operation = decide.MergeProposal(proposal, choices, data.override)
        execute(operation, by=by, reason=data.reason, expected_plan=data.plan)
