"""An issue before work starts: its ties to others, its label, and its prompt."""

import re
from collections.abc import Iterator
from hashlib import sha256

from msgspec.structs import replace

from fleetd.core import news, operator, remarks
from fleetd.core.agent import DAEMON
from fleetd.core.draft import Draft
from fleetd.core.lifecycle import Trigger
from fleetd.core.rows import Message, Need
from fleetd.core.snapshot import Brief, Obstacles
from fleetd.protocol.refs import parse_issue

MAX_LINKS = 5

_NOT_PROSE = re.compile(
    r"^ *(```|~~~).*?(^ *\1|\Z)|<!--.*?(-->|\Z)|`[^`\n]*`|~~[^~\n]*~~", re.DOTALL | re.MULTILINE
)
_LINK = re.compile(r"\[[^\[\]\n]*\]\((http[^()\s]*)\)")
_REF = r"https?://[^\s<>()]*/(?:issues|pull)/\d+(?:[/#?][\w#?=/-]*)?|(?:[\w-]{1,39}/[\w.-]{1,100})?#\d+\b"
_PHRASE = re.compile(
    r"(?<!not )(?<!n't )(?<!longer )\b(?:blocked[ -]by|depends[ -](?:up)?on)\b", re.IGNORECASE
)
_FIRST = re.compile(rf"(?:[\s:*_<+-]|\[[ x]\]|issues?\b|PRs?\b|both\b){{0,20}}({_REF})", re.IGNORECASE)
# The next of a list: after a comma or an "and", or at the start of the next bullet.
_NEXT = re.compile(
    rf"(?:(?: ?\([^()\n]{{0,200}}\))?(?:[ ,&>*_]|and\b){{1,12}}|"
    rf"[^\n]{{0,200}}\n *[-*+] +(?:\[[ x]\] )?)({_REF})",
    re.IGNORECASE,
)


def _prose(body: str) -> str:
    return _LINK.sub(r"\1", _NOT_PROSE.sub(" ", body))


def _named(text: str, repo: str) -> Iterator[tuple[str, int]]:
    if ref := parse_issue(text):
        yield ref.repo or repo, ref.number


def declared_blockers(body: str, repo: str) -> list[tuple[str, int]]:
    """The issues after each "blocked by" or "depends on", outside code and comments."""
    text, found = _prose(body), list[tuple[str, int]]()
    for phrase in _PHRASE.finditer(text):
        match = _FIRST.match(text, phrase.end())
        while match:
            found += _named(match[1], repo)
            match = _NEXT.match(text, match.end())
    return list(dict.fromkeys(found))


def linked_issues(body: str, repo: str) -> list[int]:
    refs = (ref for text in re.findall(rf"(?<![\w&/])(?:{_REF})", _prose(body)) for ref in _named(text, repo))
    return [number for name, number in refs if name.lower() == repo.lower()]


def see_obstacles(draft: Draft, brief: Brief, obstacles: Obstacles) -> bool:
    """Returns whether the agent may start."""
    agent = draft.agent
    news.see_issue(draft, brief.issue.closed)
    if obstacles.unlabelled and agent.intake and not agent.worked:
        operator.stop(draft, "unlabelled", f"the label {agent.intake.label} was taken off before it started")
    if not (agent.worked or agent.ignore_blockers):
        agent.blockers, agent.cycle = obstacles.blockers, obstacles.cycle
    agent.wording = sha256(f"{brief.issue.title}\n{brief.body}".encode()).hexdigest()
    if obstacles.doubt and agent.vetted != agent.wording:
        agent.need = Need("unvetted", f"{obstacles.doubt}; read {brief.url}")
    if (agent.blockers or agent.need) and agent.state == "launching" and not agent.ending:
        draft.move(Trigger.DEFER, "slot")
    return not (agent.blockers or agent.need or agent.ending)


def take_brief(draft: Draft, brief: Brief) -> None:
    """Bring the issue up to date and, for a new conversation, put the prompt first in the outbox."""
    agent, change = draft.agent, draft.agent.change
    trusted = agent.issue.trusted and brief.issue.trusted
    agent.issue = replace(brief.issue, repo=agent.issue.repo, repo_url=agent.issue.repo_url, trusted=trusted)
    if agent.workspace == "none":
        change.base = draft.settings.base or brief.default_branch
    if agent.session:
        return
    remarks.withhold(draft, [r for r in brief.remarks if not r.trusted and remarks.is_news(draft, r)])
    change.seen |= {remark.id for remark in brief.remarks}
    change.issue_pulse = str(len(brief.remarks))
    draft.drop(*(message for message in agent.messages if message.prompt))
    draft.send(Message(_prompt(draft, brief), DAEMON, prompt=True))


def _prompt(draft: Draft, brief: Brief) -> str:
    agent = draft.agent
    parts = [draft.render("prompt", url=brief.url, body=brief.body, comments=brief.comments())]
    extras = {
        "linked": agent.issue.links,
        "untrusted": not agent.issue.trusted,
        "inherited": agent.worked,
        "instructions": True,
        "pr_template": brief.pr_template,
    }
    links = ", ".join(f"#{number}" for number in agent.issue.links)
    parts += [
        draft.render(name, issues=links, template=brief.pr_template)
        for name, applies in extras.items()
        if applies
    ]
    return "\n\n".join(parts)
