"""The rows of an outbox: messages to an agent, and actions on GitHub. They are stored as they stand here."""

from msgspec import Struct

from fleetd.core.signals import Request


class Need(Struct, frozen=True):
    """Why only the operator can move an agent on."""

    reason: str
    text: str


class Row(Struct, frozen=True, kw_only=True, tag_field="kind"):
    id: int = 0


class Message(Row, frozen=True, tag="message"):
    """With `answer`, the text is sent only if the run that asked is gone."""

    text: str
    sender: str
    prompt: bool = False
    resume: bool = False
    interrupt: bool = False
    answer: "Answer | None" = None
    sent_to: int = 0  # the number of the last run that got it


class Answer(Struct, frozen=True):
    request: Request
    run: int
    allow: bool
    text: str = ""


class Action(Row, frozen=True, kw_only=True):
    """Something to do on GitHub. A blocked one holds up those behind it."""

    blocked: Need | None = None


class Push(Action, frozen=True, tag="push"):
    tip: str
    drops: tuple[str, ...] = ()  # the short SHAs of other people's commits that it removes


class OpenPr(Action, frozen=True, tag="open_pr"):
    pass


class Comment(Action, frozen=True, tag="comment"):
    text: str
    thread: str | None = None


class Decorate(Action, frozen=True, tag="decorate"):
    """Add the repository's labels and reviewers."""


class Rerun(Action, frozen=True, tag="rerun"):
    run: int
    attempt: int


class UpdateBranch(Action, frozen=True, tag="update_branch"):
    head: str


class Merge(Action, frozen=True, tag="merge"):
    head: str


class Dequeue(Action, frozen=True, tag="dequeue"):
    """Take back from the merge queue what is no longer ours to merge."""


AnyAction = Push | OpenPr | Comment | Decorate | Rerun | UpdateBranch | Merge | Dequeue
AnyRow = Message | AnyAction
