"""Every setting, with its type, its default and a line of documentation."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


class Duration:
    """A length of time, written as "30s", "5m" or "1h30m", or as a number of seconds."""

    def __init__(self, value: object) -> None:
        text = str(value).strip().lower()
        self.text = f"{text}s" if re.fullmatch(r"\d+(\.\d+)?", text) else text
        if not re.fullmatch(f"(?:{_PART})+", self.text):
            raise ValueError(f'{value!r} is not a duration; write one like "30s", "5m" or "1h30m"')
        self.seconds: float = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, self.text))

    def __str__(self) -> str:
        return self.text


def _doc(text: str) -> Meta:
    return Meta(description=text)


Count = Annotated[int, Meta(ge=0)]
Dollars = Annotated[float, Meta(gt=0)]
Permissions = Literal["guarded", "auto", "skip"]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class GitHubSettings(Section, frozen=True):
    api_url: Annotated[
        str, _doc("`https://HOST/api/v3` for Enterprise Server, `https://api.NAME.ghe.com` for ghe.com.")
    ] = "https://api.github.com"
    token_command: Annotated[
        str | None, _doc("A shell command that prints the token, used if no variable holds one.")
    ] = None
    poll_interval: Annotated[Duration, _doc("How often pull requests and issues are looked at.")] = Duration(
        "15s"
    )
    ci_poll_interval: Annotated[Duration, _doc("The same, while a pull request's CI is pending.")] = Duration(
        "5s"
    )
    trusted_bots: Annotated[
        tuple[str, ...], _doc("Bots whose words may reach an agent, like those of people with write access.")
    ] = ()


class Profile(Section, frozen=True):
    driver: Annotated[Literal["claude"], _doc("The protocol that the program speaks.")] = "claude"
    command: Annotated[
        tuple[str, ...], Meta(min_length=1, description="The program. The driver appends its flags.")
    ] = ("claude",)
    permissions: Annotated[
        Permissions,
        _doc("`guarded`: sandboxed, and asks for the rest. `auto`: its own judge. `skip`: no checks."),
    ] = "guarded"
    model: Annotated[str | None, _doc("The model, if not the program's default.")] = None
    effort: Annotated[str | None, _doc("The effort level, if not the program's default.")] = None
    pass_env: Annotated[
        tuple[str, ...], _doc("More of the daemon's variables to pass on. `*` matches any text.")
    ] = ()
    env: Annotated[dict[str, str], _doc("Variables to set.")] = {}
    budget_usd: Annotated[Dollars | None, _doc("What one agent may spend before it waits for you.")] = None
    hold_above: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        _doc("Launches wait while this share of a usage window is used, such as 0.8."),
    ] = None
    limit_patterns: Annotated[
        tuple[str, ...], _doc("More errors that mean a usage limit, as regular expressions.")
    ] = ()
    cooloff_patterns: Annotated[tuple[str, ...], _doc("More errors that pass by themselves, likewise.")] = ()


class Allow(Section, frozen=True):
    hosts: Annotated[
        tuple[str, ...], _doc("Hosts that sandboxed commands may reach; `*.example.com` works.")
    ] = ()
    sockets: Annotated[tuple[str, ...], _doc("Unix sockets that sandboxed commands may open.")] = ()
    paths: Annotated[tuple[str, ...], _doc("More directories that the agent may write to.")] = ()

    @classmethod
    def from_list(cls, entries: list[str]) -> "Allow":
        """The short form: `["example.com", "unix:/run/db.sock", "~/data"]`."""
        sockets = [e for e in entries if e.startswith("unix:") or e.endswith(".sock")]
        paths = [e for e in entries if e.startswith(("/", "~")) and e not in sockets]
        hosts = [e for e in entries if e not in sockets and e not in paths]
        return cls(tuple(hosts), tuple(e.removeprefix("unix:") for e in sockets), tuple(paths))


class RepoSettings(Section, frozen=True):
    max_agents: Annotated[Count | None, _doc("This repository's share of the slots.")] = None
    profile: Annotated[str | None, _doc("The profile, if not `default_profile`.")] = None
    base: Annotated[str | None, _doc("The branch to start from and merge into, if not the default one.")] = (
        None
    )
    prompt: Annotated[str | None, _doc("The template of the first message, if not the fleet's.")] = None
    publish: Annotated[
        Literal["ready", "draft", "ask"],
        _doc("Open the pull request for review, as a draft, or only after `fleetctl approve`."),
    ] = "ready"
    copy: Annotated[
        tuple[str, ...],
        _doc("Gitignore patterns of files to copy from the checkout that `repo add` registered."),
    ] = ()
    env: Annotated[
        dict[str, str], _doc("Variables for the agent, `setup` and `teardown`. Values are templates.")
    ] = {}
    setup: Annotated[str | None, _doc("A shell command to run in a new worktree, before the agent.")] = None
    teardown: Annotated[str | None, _doc("A shell command to run in a worktree before it is removed.")] = None
    setup_timeout: Annotated[Duration, _doc("The time limit of `setup`, and of `teardown`.")] = Duration(
        "30m"
    )
    branch: Annotated[str, _doc("The branch's name: a template of `name`, `issue` and `title`.")] = (
        "fleet/{{name}}"
    )
    pr_labels: Annotated[tuple[str, ...], _doc("Labels for each new pull request.")] = ()
    reviewers: Annotated[tuple[str, ...], _doc("Who is asked to review it: logins, or `org/team`.")] = ()
    mention: Annotated[str | None, _doc("If set, only comments that hold this text wake an agent.")] = None
    flaky: Annotated[
        tuple[str, ...], _doc("Checks that are re-run once before an agent is woken. `*` matches any text.")
    ] = ()
    max_ci_failures: Annotated[Count, _doc("How many red commits in a row an agent is woken for.")] = 3
    ci_grace: Annotated[Duration, _doc("How long a commit's checks may take to register.")] = Duration("60s")
    auto_merge: Annotated[bool, _doc("Merge each pull request when it is ready.")] = False
    merge_method: Annotated[
        Literal["squash", "merge", "rebase"] | None,
        _doc("`squash`, `merge` or `rebase`. By default, the first of these that the repository allows."),
    ] = None
    require_checks: Annotated[
        bool, _doc("Merge no commit without checks. Turn it off if there is no CI.")
    ] = True
    label: Annotated[str | None, _doc("Launch every open issue that has, or gets, this label.")] = None
    max_open_prs: Annotated[
        Count, _doc("Issues taken by label wait while this many pull requests are open or in the making.")
    ] = 30
    allow: Allow = Allow()


Topic = Literal[
    "waiting", "failed", "stopped", "done", "pr", "limit", "cooloff", "login", "budget", "resources"
]


class Notify(Section, frozen=True):
    desktop: Annotated[bool, _doc("Show a desktop notification when you are needed.")] = True
    command: Annotated[
        str | None, _doc("A shell command that gets each chosen event as JSON on its input.")
    ] = None
    events: Annotated[tuple[Topic, ...], _doc("What `command` is told of.")] = (
        "waiting",
        "failed",
        "limit",
        "login",
        "budget",
        "resources",
    )


class Retention(Section, frozen=True):
    merged: Annotated[Duration, _doc("How long a merged agent stays before it is cleaned up.")] = Duration(
        "1d"
    )
    parked: Annotated[
        Duration, _doc("How long a parked agent keeps its worktree. It gets it back on waking.")
    ] = Duration("7d")
    events: Annotated[Duration, _doc("How long events, and the files of ended runs, are kept.")] = Duration(
        "30d"
    )


class Config(Section, frozen=True):
    max_agents: Annotated[Count, _doc("How many agents may have a process at once. With 0, none starts.")] = 5
    default_profile: Annotated[str, _doc("The profile of a launch that names none.")] = "claude"
    idle_after: Annotated[Duration, _doc("Silence in a turn before an agent is `idle`.")] = Duration("5m")
    stuck_after: Annotated[Duration, _doc("Silence before it is `stuck`, and is nudged.")] = Duration("10m")
    tool_timeout: Annotated[Duration, _doc("How long a running tool is not silence.")] = Duration("30m")
    launch_timeout: Annotated[Duration, _doc("The time limit of `launching`, without `setup`.")] = Duration(
        "5m"
    )
    park_after: Annotated[Duration, _doc("How long an agent at rest keeps its process.")] = Duration("30s")
    first_port: Annotated[int, Meta(ge=1024, le=65535, description="Where the agents' ports start.")] = 20000
    ports_per_agent: Annotated[int, Meta(ge=1, le=1000, description="The size of each agent's range.")] = 10
    max_restarts: Annotated[Count, _doc("How many crashes in a row an agent is resumed after.")] = 3
    retry_after: Annotated[
        Duration, _doc("The first pause after a crash or a provider's error. It doubles.")
    ] = Duration("10s")
    budget_usd_per_day: Annotated[
        Dollars | None, _doc("What the fleet may spend in a local day, notional dollars included.")
    ] = None
    min_free_disk_gb: Annotated[float, Meta(ge=0, description="Launches wait below this.")] = 1.0
    min_free_memory_gb: Annotated[float, Meta(ge=0, description="Launches wait below this.")] = 0.5
    secrets_command: Annotated[
        str | None, _doc("A shell command that prints `NAME=value` lines, run when the daemon starts.")
    ] = None
    notify: Notify = Notify()
    retention: Retention = Retention()
    github: GitHubSettings = GitHubSettings()
    profiles: dict[str, Profile] = field(default_factory=lambda: {"claude": Profile()})
    repos: dict[str, RepoSettings] = {}
    templates: Annotated[dict[str, str], _doc("Your own wording of the daemon's messages, by name.")] = {}
    messages: Annotated[dict[str, str], _doc("Your own canned messages, for `message --template`.")] = {}

    def repo(self, name: str) -> RepoSettings:
        """Keys of `repos` are in lower case once loaded, since GitHub ignores case."""
        return self.repos.get(name.lower(), _NO_SETTINGS)


_NO_SETTINGS = RepoSettings()
