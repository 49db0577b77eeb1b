"""One change to one agent, with its events, before it is committed."""

from copy import copy

from msgspec.structs import replace

from fleetd.config import templates
from fleetd.config.settings import Config
from fleetd.core import lifecycle
from fleetd.core.agent import DAEMON, Agent, AnyRow, Message, Need
from fleetd.core.lifecycle import Trigger
from fleetd.protocol.events import Event, MessageEvent, NoteEvent, StateEvent
from fleetd.protocol.types import ENDED


def template_values(agent: Agent) -> dict[str, object]:
    port, last_port = agent.ports or (0, 0)
    return {
        "name": agent.name,
        "slug": agent.name.replace("-", "_"),
        "issue": agent.issue.number,
        "repo": agent.issue.repo,
        "title": agent.issue.title,
        "branch": agent.branch,
        "base": agent.change.base,
        "port": port,
        "last_port": last_port,
        "worktree": agent.worktree,
    }


class Draft:
    def __init__(self, agent: Agent, config: Config, now: float) -> None:
        self.agent = replace(agent, change=copy(agent.change), run=copy(agent.run))
        self.config = config
        self.now = now
        self.events: list[Event] = []

    def note(self, text: str) -> None:
        self.events.append(NoteEvent(text))

    def move(self, trigger: Trigger, reason: str | None = None, text: str = "") -> None:
        agent = self.agent
        state = lifecycle.after(agent.state, trigger)
        if (state, reason, text) != (agent.state, agent.reason, agent.detail):
            agent.state, agent.reason, agent.detail, agent.changed_at = state, reason, text, self.now
            self.events.append(StateEvent(state, reason, text))

    def enqueue(self, row: AnyRow) -> int:
        self.agent.rows += 1
        self.agent.outbox += (replace(row, id=self.agent.rows),)
        return self.agent.rows

    def update(self, row: AnyRow) -> None:
        self.agent.outbox = tuple(row if old.id == row.id else old for old in self.agent.outbox)

    def drop(self, *rows: AnyRow) -> None:
        gone = {row.id for row in rows}
        self.agent.outbox = tuple(row for row in self.agent.outbox if row.id not in gone)

    def send(self, message: Message) -> int:
        id = self.enqueue(message)
        self.events.append(MessageEvent(id, "queued", message.sender, message.text))
        self.agent.settled, self.agent.need = False, None
        return id

    def render(self, name: str, **values: object) -> str:
        text = templates.template(self.config, name, self.agent.issue.repo)
        return templates.fill(text, template_values(self.agent) | values).strip()

    def tell(self, name: str, *, interrupt: bool = False, **values: object) -> None:
        self.send(Message(self.render(name, **values), DAEMON, interrupt=interrupt))

    def align(self) -> None:
        """Make the state say what the facts are. Runs before every commit, so the two cannot disagree."""
        agent = self.agent
        if agent.state == "launching" and agent.run and agent.run.heard:
            self.move(Trigger.START)
        if agent.state in ENDED or agent.state in ("queued", "launching") or agent.ending:
            return
        if not agent.run and agent.messages and not agent.need:
            agent.requests = ()  # the new run asks again if it still needs to
            self.move(Trigger.WAKE, "slot")
        elif need := what_it_needs(agent):
            self.move(Trigger.ASK, need.reason, need.text)
        elif not agent.run:
            self.move(Trigger.PARK, what_it_awaits(agent))
        elif agent.state == "waiting":
            self.move(Trigger.GO_ON)


def what_it_needs(agent: Agent) -> Need | None:
    if agent.requests:
        return Need(agent.requests[0].kind, agent.requests[0].text)
    if agent.settled and (action := agent.action) and action.blocked:
        return action.blocked
    return agent.need


def what_it_awaits(agent: Agent) -> str:
    pr = agent.change.pr
    if agent.action or not pr:
        return "publish"
    if pr.state == "merged":
        return "merge"
    return "ci" if pr.ci in ("pending", "failing") else "review"
