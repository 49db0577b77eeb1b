"""What the daemon reports."""

from typing import Literal

from msgspec import Struct

State = Literal[
    "queued",
    "launching",
    "running",
    "idle",
    "stuck",
    "waiting",
    "parked",
    "attached",
    "done",
    "failed",
    "stopped",
]
ENDED: frozenset[State] = frozenset({"done", "failed", "stopped"})

Ci = Literal["none", "pending", "passing", "failing"]
PrState = Literal["open", "merged", "closed"]


class Tokens(Struct, frozen=True):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class PrView(Struct):
    number: int
    url: str
    state: PrState
    ci: Ci
    draft: bool


class Ask(Struct):
    """What waits for the operator. `approve` answers all but a question, and `message` that or a retry."""

    kind: Literal["permission", "push", "launch", "retry", "question"]
    text: str
    rule: str | None = None


class CommentView(Struct, frozen=True):
    """A comment that was not passed to the agent, and that `agent.forward` can pass on."""

    number: int
    author: str
    text: str
    url: str


class AgentView(Struct):
    """An agent. Times are seconds since the epoch; `now` is a line on what it is doing or waiting for."""

    name: str
    repo: str
    issue: int
    title: str
    state: State
    reason: str | None
    phase: str
    now: str
    branch: str
    worktree: str | None
    pid: int | None
    cost_usd: float
    tokens: Tokens
    pr: PrView | None
    ask: Ask | None
    auto_merge: bool
    held: bool
    blocked_by: list[str]
    comments: list[CommentView]
    profile: str
    trusted: bool
    ports: tuple[int, int] | None
    last_words: str
    report: str | None
    notes: list[str]
    created_at: float
    changed_at: float
    cleaned: bool
    snapshot: str | None
    resumes_at: float | None


class Launched(Struct):
    """One issue of a launch. It has an `agent`, or an `error`, or is `skipped`. A dry run adds `prompt`."""

    ref: str
    agent: AgentView | None = None
    error: str | None = None
    code: int | None = None
    skipped: str | None = None
    prompt: str | None = None


class IssueView(Struct):
    """An open issue. One that does not `match` is there for its sub-issues."""

    number: int
    title: str
    url: str
    labels: list[str]
    parent: int | None
    depth: int
    match: bool
    blocked_by: list[str]
    agent: str | None
    state: State | None


class Summary(Struct):
    """What happened since a time, and what was spent since. From `waiting` on, it is as of now."""

    since: float
    merged: list[AgentView]
    reported: list[AgentView]
    failed: list[AgentView]
    stopped: list[AgentView]
    waiting: list[AgentView]
    parked: list[AgentView]
    working: int
    queued: int
    open_prs: int
    cost_usd: float


class MessageView(Struct):
    """A stored message. `note` says why it will not be read at once, if so."""

    id: int
    agent: str
    note: str | None = None


class Reply(Struct):
    """What the agent said at the end of the turn that took a message; null if it did not get that far."""

    text: str | None
    agent: AgentView


class Approval(Struct):
    """What was approved, the agents that this let go on, and the rule that it remembered."""

    ask: Ask
    agents: list[AgentView]
    rule: str | None = None


class Diff(Struct):
    """If the patch is not UTF-8, `exact` has its bytes, in base64."""

    patch: str
    exact: bytes | None = None


class Cleanup(Struct):
    """What clean-up does with one agent: `removes` unless `kept`; `unsaved` is work that is nowhere else."""

    agent: str
    kept: bool
    removes: list[str]
    unsaved: list[str]
    error: str | None = None
    snapshot: str | None = None


class RepoView(Struct):
    """A repository, with the operator's checkout and the rules that `approve --always` remembered."""

    repo: str
    checkout: str | None
    agents: int
    rules: list[str]


class GitHubHealth(Struct):
    """The poller. `points` were spent in the last hour, of a `budget` that is null if GitHub has no limit."""

    polled_at: float | None
    prs: int
    batch: int
    points: int
    budget: int | None


Billing = Literal["subscription", "api", "unknown"]


class Window(Struct, frozen=True):
    """A usage window, as last reported at `seen_at`. `used` is a share from 0 to 1. Null is unknown."""

    name: str
    used: float | None
    resets_at: float | None
    seen_at: float = 0.0


class ProfileUsage(Struct):
    """`held` is `limit`, `cooloff`, `login`, or for launches alone `hold_above`. It is tried at `until`."""

    profile: str
    billing: Billing
    windows: list[Window]
    held: str | None
    until: float | None


class Spend(Struct):
    """Dollars billed, and a subscription's notional ones. `unknown`: some use came with no price."""

    name: str
    usd: float
    notional_usd: float
    unknown: bool


class UsageReport(Struct):
    """Spend in the last `days` local days. A merged pull request shows its whole cost."""

    days: int
    profiles: list[ProfileUsage]
    total: Spend
    by_day: list[Spend]
    by_repo: list[Spend]
    by_agent: list[Spend]
    by_merged_pr: list[Spend]
    budget_usd_per_day: float | None


class DiskUse(Struct):
    """In bytes. `agents` is by name; `state` is the database, the logs and the run files."""

    agents: dict[str, int]
    mirrors: int
    state: int
    free: int


class Health(Struct):
    """`problems` keep the fleet from working. `needs_operator` names the agents that wait or have failed."""

    problems: list[str]
    needs_operator: list[str]


class Metrics(Struct):
    """In Prometheus's text form."""

    text: str


class Finding(Struct):
    """One thing that was checked. Whatever is not `ok` has a remedy."""

    subject: str
    level: Literal["ok", "warning", "error"]
    text: str
    remedy: str | None = None


class Credentials(Struct):
    """What the daemon holds, by name only. `variables` maps each to where it came from."""

    user: str
    service: bool
    github_account: str | None
    github_token_from: str | None
    variables: dict[str, str]


class DaemonStatus(Struct):
    """`problems` are for the operator to read: a refused config edit, or GitHub out of reach."""

    pid: int
    version: str
    started_at: float
    socket: str
    config: str
    log: str
    max_agents: int
    slots_used: int
    queued: int
    seq: int
    config_error: str | None
    problems: list[str]
    github: GitHubHealth
    paused: bool


class Subscription(Struct):
    """Events follow from just after this `seq`."""

    after: int


class Empty(Struct, forbid_unknown_fields=True):
    pass
