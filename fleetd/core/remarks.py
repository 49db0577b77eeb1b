"""Which reviews and comments reach an agent, and where its replies go."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from fleetd.core import operator
from fleetd.core.change import Remark
from fleetd.core.draft import Draft
from fleetd.core.excerpt import clip
from fleetd.core.rows import Comment
from fleetd.protocol.errors import FleetError

MAX_BOT_ROUNDS = 5
MAX_WITHHELD = 50
MAX_WITHHELD_TEXT = 8_000
MAX_BATCH_TEXT = 200_000

_PRAISE = re.compile(
    r"\b(lgtm|sgtm|looks? (good|great|fine)( to me)?|ship ?it|approved?|approving|thanks?( you)?|thx|ty|"
    r"(nice|great|good)( work| job)?|perfect)\b|\+1\b|:\+1:|:(?!thumbsdown)\w+:|@[\w-]+|[\W_]",
    re.IGNORECASE,
)
_THREAD = re.compile(r"^#{1,6} *\[?thread (\d{1,6})\b.*$", re.IGNORECASE | re.MULTILINE)


def _says_nothing(remark: Remark) -> bool:
    if remark.demands:
        return False
    return len(remark.text) < 200 and not _PRAISE.sub("", remark.text) and not {"?", "👎"} & set(remark.text)


def is_news(draft: Draft, remark: Remark) -> bool:
    return remark.id not in draft.agent.change.seen and not remark.moot and not _says_nothing(remark)


def _wakes(draft: Draft, remark: Remark) -> bool:
    mention = draft.settings.mention
    if remark.bot and draft.agent.change.bot_rounds >= MAX_BOT_ROUNDS:
        return False  # a bot that comments on every push would keep the agent going for ever
    return remark.trusted and (not mention or mention.lower() in remark.text.lower())


def would_wake(draft: Draft, remarks: Iterable[Remark]) -> bool:
    return any(is_news(draft, remark) and _wakes(draft, remark) for remark in remarks)


def gather(draft: Draft, remarks: list[Remark]) -> str | None:
    """The message for the new remarks that may wake the agent. The others are kept for the operator."""
    new = [remark for remark in remarks if is_news(draft, remark)]
    withhold(draft, [remark for remark in new if not _wakes(draft, remark)])
    draft.agent.change.seen |= {remark.id for remark in remarks}
    if waking := [remark for remark in new if _wakes(draft, remark)]:
        change = draft.agent.change
        change.bot_rounds = change.bot_rounds + 1 if all(remark.bot for remark in waking) else 0
    return _message(draft, waking)


def withhold(draft: Draft, remarks: list[Remark]) -> None:
    change = draft.agent.change
    for remark in remarks[-MAX_WITHHELD:]:
        # Numbers are never used again, so the one that the operator read is the one that is forwarded.
        change.withholdings += 1
        kept = replace(remark, text=clip(remark.text, MAX_WITHHELD_TEXT))
        change.withheld = (*change.withheld[1 - MAX_WITHHELD :], (change.withholdings, kept))
        draft.note(f"comment {change.withholdings}, by @{remark.author}, was not passed on: {remark.url}")


def forward(draft: Draft, numbers: tuple[int, ...], dismiss: bool) -> None:
    agent, withheld = draft.agent, dict(draft.agent.change.withheld)
    if missing := [number for number in numbers if number not in withheld]:
        raise FleetError(f"{agent.name} has no comment {missing[0]} to forward")
    if not withheld:
        raise FleetError(f"{agent.name} has no comments to forward")
    chosen = [withheld.pop(number) for number in dict.fromkeys(numbers or list(withheld))]
    agent.change.withheld, agent.change.pr_pulse = tuple(withheld.items()), None
    if not dismiss and (text := _message(draft, chosen)):
        operator.message(draft, text, interrupt=False)


def _message(draft: Draft, remarks: list[Remark]) -> str | None:
    change, parts = draft.agent.change, []
    for remark in remarks:
        if remark.thread and remark.thread not in change.threads:
            change.threads += (remark.thread,)
        thread = f"Thread {change.threads.index(remark.thread) + 1}: " if remark.thread else ""
        text = clip(remark.text.strip(), max(500, MAX_BATCH_TEXT // len(remarks)))
        parts.append(f"## {thread}@{remark.author} {remark.where}\n\n{text}".strip())
    return draft.render("comments", comments="\n\n".join(parts)) if parts else None


def replies(text: str, threads: tuple[str, ...]) -> list[Comment]:
    """Split a reply.md. Text for a thread that the agent was never shown goes to the pull request."""
    general, *parts = _THREAD.split(text)
    found = []
    for number, body in zip(parts[::2], parts[1::2], strict=True):
        if 0 < int(number) <= len(threads):
            found.append(Comment(body.strip(), threads[int(number) - 1]))
        else:
            general += body
    return [comment for comment in (*found, Comment(general.strip())) if comment.text]
