"""What GitHub says of an issue, and of a pull request, at one moment."""

from msgspec import Struct

from fleetd.core.agent import Blocker, Issue
from fleetd.core.change import Pr, Remark


class Brief(Struct, frozen=True, kw_only=True):
    """An issue with its text and its ties, and its repository's default branch."""

    issue: Issue
    url: str
    body: str
    remarks: list[Remark]
    default_branch: str
    tip: str
    pr_template: str | None
    is_parent: bool
    children: list[tuple[str, int]]  # its open sub-issues
    depends_on: list[tuple[str, int]]  # whether open or not
    rivals: list[str]  # in words: its other assignees, and its open pull requests

    def comments(self) -> str:
        """Those that an agent may read."""
        return "\n\n".join(f"## Comment by @{r.author}\n\n{r.text}" for r in self.remarks if r.trusted)


class Obstacles(Struct, frozen=True):
    """What keeps an issue from being started."""

    blockers: tuple[Blocker, ...] = ()
    cycle: str | None = None
    doubt: str | None = None  # why its label may not stand for its text
    unlabelled: bool = False


class Check(Struct, frozen=True, kw_only=True):
    """The latest run of a check, or a commit status. Only a job of GitHub Actions has a `run`."""

    name: str
    state: str
    url: str = ""
    summary: str = ""
    id: int = 0
    run: int | None = None
    attempt: int = 0
    run_over: bool = True


class Snapshot(Struct, frozen=True, kw_only=True):
    pr: Pr
    checks: list[Check] | None  # None if GitHub would not tell
    fault: str | None = None  # why it would not
    remarks: list[Remark] = []  # the issue's too
    issue_closed: bool = False
    objections: list[str] = []  # whose request for changes stands
    has_queue: bool = False
    ejection: str | None = None  # why it last left the merge queue
    methods: list[str] = []  # the merge methods that the repository allows, ours first
