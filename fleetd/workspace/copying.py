"""Copy ignored files, such as `.env`, from the operator's checkout into a new worktree."""

import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from fleetd.workspace import files, secrets
from fleetd.workspace.create import exclude
from fleetd.workspace.git import lines, paths
from fleetd.workspace.layout import Layout, write
from fleetd.workspace.repository import Repository
from fleetd.workspace.wording import printable, some


async def copy_ignored(layout: Layout, checkout: Path, patterns: Sequence[str]) -> list[str]:
    """Returns notes for the operator."""
    selectors = [f"--exclude={pattern}" for pattern in patterns]
    if (include := checkout / ".worktreeinclude").is_file():
        selectors.append(f"--exclude-from={include}")
    if not selectors:
        return []
    if not (checkout / ".git").exists():
        return [f"no files were copied: {printable(str(checkout))} is no longer a git checkout"]
    git = layout.git
    matching = await git.run(
        "ls-files", "-z", "--others", "--ignored", *selectors, cwd=checkout, as_operator=True
    )
    # With "./" in front, no name is read as a pathspec's magic.
    candidates = lines((f"./{name}" for name in paths(matching.stdout)), "\0")
    ignored = await git.run(
        "check-ignore", "-z", "--stdin", cwd=checkout, as_operator=True, stdin=candidates, ok=(0, 1)
    )
    notes = [
        f"the `copy` pattern {pattern} matches no ignored file in {printable(str(checkout))}"
        for pattern in patterns
        if not pattern.startswith("!") and not await _matches(layout, pattern, ignored.stdout)
    ]
    names = [name.removeprefix("./") for name in paths(ignored.stdout)]
    return notes + await run_sync(_copy, layout, checkout, names)


async def _matches(layout: Layout, pattern: str, names: bytes) -> bool:
    """Asks git, in a folder where no .gitignore has a say."""
    write(file := layout.state_dir / "pattern", pattern)
    checked = await Repository(layout.git, layout.mirror.path, layout.state_dir).run(
        *("check-ignore", "--no-index", "-z", "--stdin"),
        config=[("core.excludesFile", str(file))],
        stdin=names,
        ok=(0, 1),
    )
    return checked.code == 0


def _copy(layout: Layout, checkout: Path, names: Sequence[str]) -> list[str]:
    copied, irregular, blocked = [], [], []
    for name in names:
        source = checkout / name
        if name.startswith(".fleet/"):
            continue
        if not source.is_file():
            irregular.append(name)
            continue
        mode = stat.S_IMODE(source.stat().st_mode)
        try:
            with source.open("rb") as original, files.create(layout.worktree, name, mode) as copy:
                shutil.copyfileobj(original, copy)
        except OSError as error:
            if error.errno not in files.IN_THE_WAY:
                raise
            blocked.append(name)
        else:
            copied.append(name)
    exclude(layout, copied)
    secrets.remember(layout, copied)
    reasons = {"not a regular file": irregular, "the repository has a file or symlink in the way": blocked}
    return [f"not copied ({reason}): {some(left)}" for reason, left in reasons.items() if left]
