"""The method table: every call's name, parameters and result."""

from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct

from fleetd.protocol import types
from fleetd.protocol.events import AnyEvent

MAX_REQUEST_BYTES = 8 * 1024 * 1024
MAX_LAUNCHES = 2000

Count = Annotated[int, Meta(ge=0, lt=2**63 - 1)]

P = TypeVar("P", bound=Struct)
R = TypeVar("R")


class Method(Generic[P, R]):
    """`waits` marks a call that only watches, and so is dropped when its client goes away."""

    def __init__(self, name: str, params: type[P], result: type[R], doc: str, waits: bool = False) -> None:
        self.name = name
        self.params = params
        self.result = result
        self.doc = doc
        self.waits = waits


class Params(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class LaunchOptions(Params, kw_only=True):
    profile: str | None = None
    cwd: str | None = None
    auto_merge: bool | None = None
    ignore_blockers: bool = False


class LaunchParams(LaunchOptions):
    ref: str


class LaunchAllParams(LaunchOptions):
    refs: Annotated[tuple[str, ...], Meta(max_length=MAX_LAUNCHES)]
    label: str | None = None
    dry_run: bool = False


class SummaryParams(Params):
    since: float


class UsageParams(Params):
    days: Annotated[int, Meta(ge=1, le=3660)] = 7


class IssuesParams(Params):
    repo: str | None = None
    cwd: str | None = None
    search: str = ""
    labels: tuple[str, ...] = ()


class ListParams(Params):
    all: bool = False


class AgentParams(Params):
    agent: str


class MessageParams(AgentParams):
    text: str = ""
    interrupt: bool = False
    template: str | None = None


class ForwardParams(AgentParams):
    comments: tuple[int, ...] = ()
    dismiss: bool = False


class HoldParams(AgentParams):
    release: bool = False


class MergeParams(AgentParams):
    auto: bool | None = None


class ReplyParams(AgentParams):
    message: int


class ApproveParams(AgentParams):
    always: bool = False


class DenyParams(AgentParams):
    text: str = ""


class WaitParams(AgentParams):
    states: tuple[types.State, ...] = ("done",)


class RestartParams(AgentParams):
    fresh: bool = False


class DiffParams(AgentParams):
    stat: bool = False


class CleanupParams(Params):
    agents: tuple[str, ...] = ()
    dry_run: bool = False
    force: bool = False


class SubscribeParams(Params):
    after: Count | None = None
    agent: str | None = None
    output: bool = True


class EventsParams(SubscribeParams):
    last: Count | None = None


class RepoAddParams(Params):
    path: str
    repo: str | None = None


class RepoParams(Params):
    repo: str


class RevokeParams(RepoParams):
    rule: str


AGENT_LAUNCH = Method(
    "agent.launch",
    LaunchParams,
    types.AgentView,
    "Check an issue and queue an agent for it, or return the live agent that it has. If `cwd` is in a "
    "checkout of the repository, that checkout is registered and `ref` may be a bare number. Launches "
    "are queued in the order in which they arrive. For a parent, it launches the open sub-issues and returns "
    "the first.",
)
AGENT_LAUNCH_ALL = Method(
    "agent.launch_all",
    LaunchAllParams,
    list[types.Launched],
    "Launch several issues, with a result for each. With `label`, `refs` are repositories, and their open "
    "issues with that label are launched. `dry_run` stores nothing.",
)
AGENT_LIST = Method(
    "agent.list",
    ListParams,
    list[types.AgentView],
    "List the agents, those that need the operator first. `all` adds those that were cleaned up.",
)
AGENT_GET = Method("agent.get", AgentParams, types.AgentView, "Show one agent.")
AGENT_MESSAGE = Method(
    "agent.message",
    MessageParams,
    types.MessageView,
    "Store a message and deliver it, waking the agent if need be. It answers a question that the agent "
    "has asked. `interrupt` ends the current turn first. `template` names a canned message, which goes "
    "before `text`.",
)
AGENT_REPLY = Method(
    "agent.reply",
    ReplyParams,
    types.Reply,
    "Wait for the end of the turn that takes a message, or until the agent needs the operator or ends.",
    waits=True,
)
AGENT_APPROVE = Method(
    "agent.approve",
    ApproveParams,
    types.Approval,
    "Allow the tool call or the push that waits. `always` remembers a tool call's rule for the "
    "repository, and allows every waiting request that matches it.",
)
AGENT_DENY = Method(
    "agent.deny",
    DenyParams,
    types.AgentView,
    "Refuse the tool call or the push that waits. `text` tells the agent why.",
)
AGENT_WAIT = Method(
    "agent.wait",
    WaitParams,
    types.AgentView,
    "Wait until the agent is in one of `states`, or needs the operator, or has ended.",
    waits=True,
)
AGENT_STOP = Method(
    "agent.stop",
    AgentParams,
    types.AgentView,
    "End the agent and all its processes. Its worktree and its pull request stay.",
)
AGENT_RESTART = Method(
    "agent.restart",
    RestartParams,
    types.AgentView,
    "Queue a new run in the same worktree, with the same conversation unless `fresh`.",
)
AGENT_MERGE = Method(
    "agent.merge",
    MergeParams,
    types.AgentView,
    "Merge the pull request now, or put it in the merge queue; or fail, saying what is in the way. `auto` "
    "instead turns merging it when it is ready on or off.",
)
AGENT_HOLD = Method(
    "agent.hold",
    HoldParams,
    types.AgentView,
    "Leave the pull request to a person: no waking on news, no push and no merge, until `release`.",
)
AGENT_FORWARD = Method(
    "agent.forward",
    ForwardParams,
    types.AgentView,
    "Pass on the agent's withheld `comments`, by number, or all of them. `dismiss` drops them instead.",
)
AGENT_BUMP = Method("agent.bump", AgentParams, types.AgentView, "Move a queued agent to the front.")
AGENT_SUMMARY = Method(
    "agent.summary",
    SummaryParams,
    types.Summary,
    "Sum up the time `since` a moment, in seconds since the epoch.",
)
ISSUE_LIST = Method(
    "issue.list",
    IssuesParams,
    list[types.IssueView],
    "A repository's open issues, each before its sub-issues. An issue matches if it has all `labels`, and "
    "every word of `search` in its title or body. Without `repo`, it is that of the checkout at `cwd`.",
)
AGENT_DIFF = Method(
    "agent.diff",
    DiffParams,
    types.Diff,
    "The agent's changes against its base, uncommitted and untracked files included.",
)
AGENT_CLEANUP = Method(
    "agent.cleanup",
    CleanupParams,
    list[types.Cleanup],
    "Remove what the named agents, or all that have ended, left behind. Work that is nowhere else is "
    "kept; with `force` it is saved to a ref in the mirror and then removed.",
)
AGENT_RESTORE = Method(
    "agent.restore",
    AgentParams,
    types.AgentView,
    "Make the agent's worktree again from its last snapshot, also after clean-up. It overwrites nothing.",
)
FLEET_PAUSE = Method(
    "fleet.pause", types.Empty, types.Empty, "Cut every turn short, and start, publish and merge nothing."
)
FLEET_RESUME = Method(
    "fleet.resume", types.Empty, types.Empty, "End a pause, and try each profile that is held back at once."
)
FLEET_USAGE = Method("fleet.usage", UsageParams, types.UsageReport, "Usage windows, and what was spent.")
FLEET_DISK = Method("fleet.disk", types.Empty, types.DiskUse, "Measure what is on disk.")
FLEET_METRICS = Method("fleet.metrics", types.Empty, types.Metrics, "Figures for Prometheus.")
DAEMON_HEALTH = Method("daemon.health", types.Empty, types.Health, "Whether all is well.")
DAEMON_DOCTOR = Method(
    "daemon.doctor", types.Empty, list[types.Finding], "Check the set-up, as the daemon sees it."
)
DAEMON_CREDENTIALS = Method(
    "daemon.credentials", types.Empty, types.Credentials, "Whose credentials every launch gets."
)
EVENTS_LIST = Method(
    "events.list",
    EventsParams,
    list[AnyEvent],
    "One page of stored events after a `seq`, oldest first; an empty page is the end. `last` starts that "
    "many events from the end. `output: false` leaves out events of kind `output`.",
)
EVENTS_SUBSCRIBE = Method(
    "events.subscribe",
    SubscribeParams,
    types.Subscription,
    "Get an `event` notification for each event after a `seq` (by default, from now on), with no gap and "
    "no repeat, until the connection closes.",
    waits=True,
)
REPO_ADD = Method(
    "repo.add",
    RepoAddParams,
    types.RepoView,
    "Register the checkout at an absolute path. It seeds the mirror, and supplies ignored files and the "
    "git identity. `repo` is needed only if the remotes do not tell.",
)
REPO_LIST = Method("repo.list", types.Empty, list[types.RepoView], "List the known repositories.")
REPO_REMOVE = Method(
    "repo.remove",
    RepoParams,
    types.Empty,
    "Forget a repository's checkout and its remembered rules. No file is deleted.",
)
REPO_REVOKE = Method("repo.revoke", RevokeParams, types.RepoView, "Forget one remembered rule.")
DAEMON_STATUS = Method("daemon.status", types.Empty, types.DaemonStatus, "The daemon's own state.")
DAEMON_STOP = Method("daemon.stop", types.Empty, types.Empty, "End the daemon. Agents keep working.")
RPC_DISCOVER = Method("rpc.discover", types.Empty, dict[str, Any], "This API, as an OpenRPC document.")

METHODS: dict[str, Method[Any, Any]] = {m.name: m for m in list(globals().values()) if isinstance(m, Method)}
