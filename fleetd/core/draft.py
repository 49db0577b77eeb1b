"""One change to one agent, with its events, before it is committed."""

from copy import copy
from types import UnionType

from msgspec.structs import replace

from fleetd.config import templates
from fleetd.config.settings import Config, RepoSettings
from fleetd.core import lifecycle
from fleetd.core.agent import DAEMON, Agent
from fleetd.core.fleet import Fleet, FleetDraft
from fleetd.core.lifecycle import Trigger
from fleetd.core.rows import AnyRow, Comment, Decorate, Message, Need, Push
from fleetd.protocol.events import MessageEvent, NoteEvent, StateEvent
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


class Draft(FleetDraft):
    def __init__(self, agent: Agent, config: Config, now: float, fleet: Fleet) -> None:
        super().__init__(fleet, config, now)
        self.agent = replace(agent, change=copy(agent.change), run=copy(agent.run))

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
        self.agent.settled = False
        if self.agent.need and self.agent.need.reason != "budget":  # no message makes up for that
            self.agent.need = None
        self.agent.change.stale |= self.agent.change.enqueued  # it has to leave the merge queue
        return id

    def drop_all(self, kind: type | UnionType) -> None:
        self.drop(*(row for row in self.agent.outbox if isinstance(row, kind)))

    @property
    def settings(self) -> RepoSettings:
        return self.config.repo(self.agent.issue.repo)

    def render(self, name: str, **values: object) -> str:
        text = templates.template(self.config, name, self.agent.issue.repo)
        return templates.fill(text, template_values(self.agent) | values).strip()

    def tell(self, name: str, *, interrupt: bool = False, **values: object) -> None:
        self.send(Message(self.render(name, **values), DAEMON, interrupt=interrupt))

    def align(self) -> None:
        """Make the state say what the facts are. Runs before every commit, so the two cannot disagree."""
        agent = self.agent
        if agent.trouble and agent.settled and not agent.action:
            agent.trouble = None
        if agent.state == "launching" and agent.run and agent.run.heard:
            self.move(Trigger.START)
        if agent.state in ENDED or agent.state == "launching" or agent.ending:
            return
        if agent.snooze and not agent.run and not agent.need:
            self.move(Trigger.PARK, agent.snooze.reason, agent.snooze.text)
        elif (
            not agent.run
            and not agent.need
            and (agent.messages or not agent.session or agent.workspace == "none")
        ):
            agent.requests = ()  # the new run asks again if it still needs to
            self._queue()
        elif need := what_it_needs(agent):
            self.move(Trigger.ASK, need.reason, need.text)
        elif not agent.run:
            self.move(Trigger.PARK, what_it_awaits(agent))
        elif agent.state == "waiting":
            self.move(Trigger.GO_ON)

    def _queue(self) -> None:
        agent = self.agent
        if agent.state != "queued":
            self.move(Trigger.WAKE, "slot")
        if agent.cycle:
            self.move(Trigger.DEFER, "cycle", f"blocked by a cycle: {agent.cycle}")
        elif agent.blockers:
            names = (
                blocker.ref + ("" if blocker.id else " (which cannot be read)") for blocker in agent.blockers
            )
            self.move(Trigger.DEFER, "blocked", f"blocked by {', '.join(names)}")
        elif agent.reason in ("cycle", "blocked"):
            self.move(Trigger.DEFER, "slot")


def what_it_needs(agent: Agent) -> Need | None:
    if agent.requests:
        return Need(agent.requests[0].kind, agent.requests[0].text)
    if agent.settled and (action := agent.action) and action.blocked:
        return action.blocked
    return agent.need


def what_it_awaits(agent: Agent) -> str:
    pr, action = agent.change.pr, agent.action
    if agent.change.held and agent.change.open:
        return "held"
    if not pr or isinstance(action, Push | Comment | Decorate):
        return "publish"
    if pr.ci in ("pending", "failing") and pr.state == "open":
        return "ci"
    return "merge" if pr.state == "merged" or pr.queued or action or pr.decision == "APPROVED" else "review"
