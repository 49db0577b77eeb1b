"""Make an agent's private repository and its worktree."""

import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from anyio.to_thread import run_sync

from fleetd.protocol.errors import FleetError
from fleetd.workspace import files, handover, lfs, swap
from fleetd.workspace.git import GitError, Identity, Remote
from fleetd.workspace.layout import LFS_FILTER, Layout, config_text, write
from fleetd.workspace.repository import Repository

# Git shows this when a push fails.
_NO_PUSH = "/fleetd pushes for you: commit, write .fleet/pr.md and end your turn"


async def check_out(layout: Layout, start: str, remote: Remote, author: Identity) -> None:
    """One git process, unless there are submodules. Leaves the workspace marked as unfinished."""
    await layout.base_tip()
    await run_sync(_lay_out, layout, await layout.mirror.upstream(), remote, author)
    # Nothing in here is the agent's work yet, so this once its repository can be trusted.
    private = Repository(layout.git, layout.worktree_git_dir, layout.worktree)
    try:
        await private.run(
            *(
                "checkout",
                "--quiet",
                "--no-recurse-submodules",
                "--no-track",
                "-b",
                layout.branch,
                start,
                "--",
            ),
            remote=remote,
            config=[("lfs.storage", str(layout.mirror.path / "lfs"))],
        )
        if (layout.worktree / ".gitmodules").is_file():
            await _add_submodules(private, remote)
    except GitError as error:
        if "git-lfs" in error.words:
            lfs.require(layout.git)
        raise
    _point_origin_at_mirror(layout, remote)
    _make_fleet_folder(layout)


def exclude(layout: Layout, names: Iterable[str]) -> None:
    """Have the agent's git ignore these paths."""
    literals = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
    with (layout.git_dir / "info/exclude").open("ab") as file:
        file.write(os.fsencode("".join(f"/{literal}\n" for literal in literals)))


def _lay_out(layout: Layout, upstream: Mapping[str, str], remote: Remote, author: Identity) -> None:
    for folder in (layout.root, layout.state_dir):
        folder.mkdir(parents=True, exist_ok=True)
    layout.unfinished.touch()
    swap.recover(layout.root)
    for folder in (layout.worktree, layout.git_dir):
        files.delete_tree(folder)
        folder.mkdir(parents=True)
    config = {
        "core.logAllRefUpdates": "true",
        "core.autocrlf": "false",
        "user.name": author.name,
        "user.email": author.email,
        "commit.gpgSign": "false",
        "tag.gpgSign": "false",
        "remote.origin.url": remote.url,  # for now: LFS and relative submodules are found from it
        "remote.origin.pushurl": _NO_PUSH,
        "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*",
    }
    layout.write_repository(layout.git_dir, config | LFS_FILTER)
    # A second source, or `git fetch --prune` would take away the pull request's branch.
    with (layout.git_dir / "config").open("a") as file:
        file.write(config_text({"remote.origin.fetch": f"+{layout.origin_refs}/*:refs/remotes/origin/*"}))
    refs = {name: sha for name, sha in upstream.items() if name.startswith("refs/tags/")}
    refs[f"refs/remotes/origin/{layout.base}"] = upstream[f"refs/heads/{layout.base}"]
    write(layout.git_dir / "packed-refs", "".join(f"{sha} {name}\n" for name, sha in refs.items()))
    origin_head = f"ref: refs/remotes/origin/{layout.base}\n"
    files.replace(layout.git_dir, "refs/remotes/origin/HEAD", os.fsencode(origin_head))
    exclude(layout, (".fleet/", *layout.placeholders))

    linked = layout.worktree_git_dir
    linked.mkdir(parents=True)
    write(linked / "HEAD", f"ref: {layout.branch_ref}\n")
    write(linked / "commondir", "../..\n")
    write(linked / "gitdir", f"{layout.worktree / '.git'}\n")
    write(layout.worktree / ".git", f"gitdir: {linked}\n")


async def _add_submodules(private: Repository, remote: Remote) -> None:
    config = [*LFS_FILTER.items(), ("protocol.file.allow", "never"), ("protocol.ext.allow", "never")]
    if hostname := urlsplit(remote.url).hostname:
        ssh_forms = (f"git@{hostname}:", f"ssh://git@{hostname}/")
        config += [(f"url.{remote.host.url}.insteadOf", form) for form in ssh_forms]
    await private.run(
        *("submodule", "--quiet", "update", "--init", "--recursive", "--jobs=4"),
        remote=remote.host,
        config=config,
    )


def _point_origin_at_mirror(layout: Layout, remote: Remote) -> None:
    path = layout.git_dir / "config"
    old, new = (config_text({"remote.origin.url": url}) for url in (remote.url, str(layout.mirror.path)))
    write(path, os.fsdecode(path.read_bytes()).replace(old, new))


def _make_fleet_folder(layout: Layout) -> None:
    folder = layout.worktree / ".fleet"
    if folder.is_symlink() or folder.is_file():
        raise FleetError("the repository has a file named .fleet, where fleetd needs a folder. Rename it.")
    handover.make_folder(layout.worktree)
