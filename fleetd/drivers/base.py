"""What the supervisor needs of a driver."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from fleetd.config.settings import Allow, Profile
from fleetd.core.signals import Request, Signal


class RunSpec(Struct, frozen=True, kw_only=True):
    """One run. All paths are absolute."""

    profile: Profile
    session: str  # a UUID
    resume: bool
    worktree: Path
    git_dir: Path  # the agent's own repository
    sandbox: bool  # whether this machine can run the program's sandbox
    allow: Allow  # the repository's list, with `~` expanded
    caches: tuple[Path, ...]  # writable, and maybe absent
    hidden: tuple[Path, ...]  # credentials and the daemon's own files; files or directories, maybe absent
    unreadable: tuple[Path, ...]  # credentials inside `caches`: hidden, but not kept from being made
    trust_repo: bool  # whether the repository's own hooks, settings and MCP servers may load


class Driver(Protocol):
    """Turns bytes into signals and intents into lines (each ends with a newline). No I/O and no state."""

    provider_env: tuple[str, ...]
    """Patterns of the daemon's variables that the program needs to reach its model."""

    sandbox_programs: tuple[str, ...]
    """What its sandbox needs on PATH, on Linux."""

    placeholders: tuple[str, ...]
    """Names at the worktree's root that its sandbox mounts over, and that git must therefore ignore."""

    def login_files(self, env: Mapping[str, str]) -> list[Path]:
        """What a new login rewrites. The daemon looks at their times, and never reads them."""

    def is_metered(self, env: Mapping[str, str]) -> bool:
        """Whether these variables mean billed use that the program's output would not show as such."""

    def arguments(self, spec: RunSpec) -> list[str]:
        """The flags to append to the profile's command."""

    def environment(self, spec: RunSpec) -> dict[str, str]: ...

    def parse(self, line: str, worktree: str) -> Sequence[Signal]:
        """Never raises, whatever the line."""

    def message(self, id: str, text: str) -> bytes:
        """`id` is a UUID, which comes back in a `Receipt`."""

    def answer(self, request: Request, allow: bool, text: str) -> bytes:
        """`text` is the answer to a question, or the reason for a refusal."""

    def interrupt(self) -> bytes: ...

    def ask_usage(self) -> bytes:
        """Have the program report `Usage` now, without starting or disturbing a turn."""
