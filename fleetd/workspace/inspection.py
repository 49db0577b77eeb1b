"""Find out how far an agent has got."""

from anyio.to_thread import run_sync

from fleetd.core.work import Work
from fleetd.protocol.errors import FleetError
from fleetd.workspace import handover, lfs
from fleetd.workspace.inner import inner_views, stray_git_dir
from fleetd.workspace.layout import Layout
from fleetd.workspace.objects import changes
from fleetd.workspace.view import View, open_view
from fleetd.workspace.wording import counted, printable, some


async def inspect(layout: Layout) -> Work:
    _require_worktree(layout)
    base = await layout.base_tip()
    async with open_view(layout) as view:
        tip = await view.resolve(layout.branch_ref)
        problems = _uncommitted(view)
        if stray_git_dir(layout):
            problems.append(f"a .git that is no longer the file `gitdir: {layout.worktree_git_dir}`")
        if tip is None:
            problems.append(f"no branch {layout.branch}, which is where the work must be")
            tip = await layout.mirror.resolve(layout.tip_ref) or base
        head = tip if view.is_on_branch() else await view.resolve("HEAD")
        moved = head not in (None, tip) and not view.operation()
        if moved and (astray := await view.commits(["HEAD"], beyond=[tip, base])):
            problems.append(f"{counted(len(astray), 'commit')} on HEAD but not on branch {layout.branch}")
        await run_sync(lfs.take, layout, layout.git_dir)
        await layout.mirror.take(view, tip, layout.tip_ref)
        problems += await _in_submodules(view, tip, base)
        left = {name: handover.read(layout.worktree, name) for name in ("pr", "reply", "report")}
    for name, file in left.items():
        if file and len(file.text) > handover.LONGEST:
            problems.append(f"a .fleet/{name}.md that is over the limit of {handover.LONGEST:,} characters")
            left[name] = None
    commits = await layout.mirror.commits([tip], beyond=[base])
    return Work(tip=tip, commits=len(commits), unfinished=printable("; ".join(problems)) or None, **left)


async def diff(layout: Layout, stat: bool) -> str:
    _require_worktree(layout)
    base = await layout.base_tip()
    async with open_view(layout) as view:
        head = await view.resolve("HEAD")
        fork = head and await view.merge_base(base, head)
        shown = await view.run(
            *(
                "diff-tree",
                "-r",
                "--find-renames",
                "--no-ext-diff",
                "--no-textconv",
                "--ignore-submodules=none",
            ),
            *("--stat" if stat else "--patch", fork or base, await view.write_worktree()),
            config=[("core.quotePath", "false")],
        )
    return shown.stdout.decode(errors="surrogateescape")


def _require_worktree(layout: Layout) -> None:
    for folder in (layout.worktree, layout.git_dir):
        if not folder.is_dir():
            raise FleetError(f"the agent's worktree is gone: there is no {folder}")


def _uncommitted(view: View) -> list[str]:
    status = view.status
    problems = [operation] if (operation := view.operation()) else []
    if changed := status.modified + status.untracked + status.nested:
        problems.append(f"uncommitted changes in {some(changed)}")
    hidden = [name for name in status.untracked if view.is_placeholder(name)]
    if hidden:
        problems[-1] += f" (git status hides {some(hidden)}: delete, or use git add -f)"
    return problems


async def _in_submodules(view: View, tip: str, base: str) -> list[str]:
    problems = []
    inners = await inner_views(view)
    committed = await changes(view.layout.mirror, tip, [base]) if inners else []
    pins = {change.sha for change in committed if change.mode == "160000"}
    for inner in inners:
        name = inner.source.name
        problems += [f"{problem} in the submodule {name}" for problem in _uncommitted(inner)]
        known = [sha for sha in pins if await inner.resolve(sha)]
        if known and await inner.commits(known, beyond=await inner.fetched()):
            problems.append(f"a commit that points the submodule {name} at a commit that is on no remote")
    return problems
