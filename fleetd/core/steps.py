"""The next thing that an agent's owner has to do, and when."""

from enum import Enum, auto
from math import inf

from msgspec import Struct

from fleetd.config.settings import Config
from fleetd.core.agent import Agent, Run
from fleetd.core.rows import Dequeue
from fleetd.protocol.types import ENDED

# The end of a background task starts a turn of its own a moment later.
AFTER_BACKGROUND = 1.0


class Step(Enum):
    REAP = auto()
    END = auto()
    REMOVE = auto()
    CHORE = auto()
    SNAPSHOT = auto()
    START = auto()
    TIME_OUT = auto()
    SETTLE = auto()
    PUBLISH = auto()
    LOOK = auto()
    RELEASE = auto()
    FALL_SILENT = auto()
    STALL = auto()


class Moment(Struct, frozen=True):
    """What the owner knows that is not stored. Times are in seconds."""

    quiet: float = 0.0  # since the agent last made progress, or was sent something
    exited: bool = False
    slot_wanted: bool = False
    paused: bool = False
    retry_in: float = 0.0  # until publishing is to be tried again
    look_in: float = 0.0  # the same, for reading news
    launch_left: float = inf


def next_step(agent: Agent, config: Config, now: Moment) -> tuple[float, Step] | None:
    """The step that is due first, and the seconds until then."""
    run = agent.run
    if run and (agent.ending or run.closing or now.exited or not run.pid):
        return 0, Step.REAP
    if agent.ending:
        return 0, Step.END
    if agent.removal:
        return 0, Step.REMOVE
    if agent.chore:
        return 0, Step.CHORE
    if agent.state == "launching":
        return (now.launch_left, Step.TIME_OUT) if run else (0, Step.START)
    due = []
    if _unsettled(agent):
        due.append((max(now.retry_in, _background_grace(run, config) - now.quiet), Step.SETTLE))
    elif _may_act(agent, now.paused):
        due.append((now.retry_in, Step.PUBLISH))
    if run and (limit := _limit(agent, run, config, now)):
        due.append((max(0.0, limit[0] - now.quiet), limit[1]))
    if agent.change.stale and agent.live:
        due.append((now.look_in, Step.LOOK))
    if is_unsaved(agent) and (agent.resting or not run) and agent.state not in ("queued", "done"):
        due.append((0, Step.SNAPSHOT))
    return min(due, key=lambda step: step[0], default=None)


def is_unsaved(agent: Agent) -> bool:
    return agent.worked and agent.turns != agent.saved_turns and agent.workspace in ("made", "ready")


def _may_act(agent: Agent, paused: bool) -> bool:
    if not (action := agent.action) or action.blocked:
        return False
    return isinstance(action, Dequeue) or (agent.live and not agent.change.held and not paused)


def _unsettled(agent: Agent) -> bool:
    if (
        agent.settled
        or agent.cleaned
        or (agent.change.held and agent.change.open)
        or agent.state in ("queued", "done")
    ):
        return False
    if agent.state in ENDED:
        return agent.change.merged
    return agent.resting and (agent.change.merged or not (agent.requests or agent.need))


def _background_grace(run: Run | None, config: Config) -> float:
    if run and run.background:
        return config.idle_after.seconds
    return AFTER_BACKGROUND if run and run.had_background else 0.0


def _limit(agent: Agent, run: Run, config: Config, now: Moment) -> tuple[float, Step] | None:
    """How long the run may stay quiet, and what happens then."""
    if agent.state == "waiting" and agent.reason == "permission":
        return config.idle_after.seconds, Step.RELEASE
    if agent.state == "waiting" or agent.resting:
        linger = 0.0 if now.slot_wanted else config.park_after.seconds
        return max(linger, _background_grace(run, config)), Step.RELEASE
    tool = config.tool_timeout.seconds if run.tools else 0.0
    idle, stuck = max(tool, config.idle_after.seconds), max(tool, config.stuck_after.seconds)
    return (idle, Step.FALL_SILENT) if agent.state == "running" and idle < stuck else (stuck, Step.STALL)
