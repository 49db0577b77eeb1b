"""The daemon's bare copy of a repository, which alone talks to the remote."""

import re
from collections.abc import AsyncIterator, Container, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from anyio.to_thread import run_sync
from msgspec import Struct

from fleetd.protocol.errors import FleetError
from fleetd.workspace.files import delete_tree, failing_as
from fleetd.workspace.git import Git, GitError, Remote, lines
from fleetd.workspace.repository import Repository, parse_refs
from fleetd.workspace.spent import is_spent

_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
_MOST_PACKS = 50
_FETCH = ("fetch", "--quiet", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules")
# Agents borrow objects that no ref here may name, so not even a `git gc` by hand may drop any.
_CONFIG = "[gc]\n\tauto = 0\n\tpruneExpire = never\n[fetch]\n\tunpackLimit = 1\n"


class _Fetch(Struct):
    began: int
    outcome: str | FleetError


class _Lane:
    """Commands that take turns, and the lock files that only they make."""

    def __init__(self, *lock_files: str) -> None:
        self.lock = anyio.Lock()
        self.lock_files = lock_files
        self.may_hold_locks = True


class Mirror(Repository):
    """Make one for each repository: it holds the write locks."""

    def __init__(self, git: Git, path: Path) -> None:
        super().__init__(git, path)
        # Two, so that a stalled download holds up no work on the agents' own refs.
        self._network = _Lane("HEAD.lock", "refs/heads/**/*.lock", "refs/tags/**/*.lock")
        self._local = _Lane("packed-refs.*", "refs/agents/**/*.lock", "refs/snapshots/**/*.lock")
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._clock = count()
        self._fetches: dict[tuple[str, str], _Fetch] = {}
        self._upstream: dict[str, str] | None = None

    def turn(self, key: str) -> anyio.Lock:
        """Held while an agent's workspace is saved, made or deleted."""
        return self._turns.setdefault(key, anyio.Lock())

    async def sweep(self, now: float, keep: Container[str] = ()) -> list[str]:
        """Delete the snapshots, but for `keep`, that are a day old and on their base. Returns their refs."""
        gone = []
        for ref, sha in (await self.refs("refs/snapshots") if self.path.exists() else {}).items():
            if ref not in keep and await is_spent(self, ref, await self.upstream(), now):
                async with self._local.lock, self._writing(self._local):
                    if ref not in keep and await self.resolve(ref) == sha:
                        await self.run("update-ref", "-d", ref, sha)
                        gone.append(ref)
        return gone

    async def fetch(
        self, remote: Remote, branch: str, seed: Path | None = None, expect: str | None = None
    ) -> str:
        """Bring `branch` and its tags up to date, and return its SHA. At `expect` it is so already."""
        asked = next(self._clock)
        if expect and await self._is_at(branch, expect):
            return expect
        async with self._network.lock:
            if expect and await self._is_at(branch, expect):
                return expect
            fetch = self._fetches.get((remote.url, branch))
            if fetch is None or fetch.began < asked:
                began = next(self._clock)
                try:
                    fetch = _Fetch(began, await self._fetch(remote, branch, seed))
                except FleetError as error:
                    fetch = _Fetch(began, error)
                self._fetches[remote.url, branch] = fetch
        if isinstance(fetch.outcome, FleetError):
            raise fetch.outcome
        return fetch.outcome

    async def upstream(self) -> dict[str, str]:
        """The remote's branches and tags, as last fetched."""
        if not self.path.exists():
            return {}
        if self._upstream is None:
            refs = await self._read_upstream()
            self._upstream = self._upstream or refs  # a fetch that ended meanwhile knows better
        return self._upstream

    async def remote_refs(self, remote: Remote, *patterns: str) -> dict[str, str]:
        listed = await self.run("ls-remote", "--refs", "--", remote.url, *patterns, remote=remote)
        return parse_refs(listed.stdout)

    async def fetch_refs(self, remote: Remote, names: Sequence[str], into: str) -> list[str]:
        """The SHAs of those of `names` that the remote has, fetched to refs below `into`."""
        found = await self.remote_refs(remote, *names) if names else {}
        shas = list(dict.fromkeys(found[name] for name in names if name in found))
        known = (await self.refs(into)).values() if shas else ()
        if new := [sha for sha in shas if sha not in known]:
            async with self._network.lock, self._writing(self._network):
                await self.run(*_FETCH, "--no-tags", "--", remote.url, *new, remote=remote)
            for sha in new:
                await self.set_ref(f"{into}/{sha}", sha)
        return shas

    async def take(self, source: Repository, sha: str, ref: str) -> None:
        """Copy a commit with all that it needs, and name it `ref`."""
        if await self.resolve(ref) != sha:
            async with self._local.lock, self._writing(self._local):
                await self.run(*_FETCH, "--no-tags", "--", source.path, f"+{sha}:{ref}")

    async def set_ref(self, ref: str, sha: str) -> None:
        async with self._local.lock, self._writing(self._local):
            await self.run("update-ref", ref, sha)

    async def delete_refs(self, prefix: str) -> None:
        async with self._local.lock, self._writing(self._local):
            if refs := await self.refs(prefix):
                await self.run("update-ref", "--stdin", stdin=lines(f"delete {ref}" for ref in refs))

    async def repack(self) -> None:
        """Join the small packs once there are many. This keeps every object, reachable or not."""
        if len(list(self.path.glob("objects/pack/*.pack"))) > _MOST_PACKS:
            async with self._local.lock, self._writing(self._local):
                await self.run("repack", "--quiet", "-d", "--geometric=2", "--no-write-bitmap-index")

    async def _is_at(self, branch: str, sha: str) -> bool:
        return (await self.upstream()).get(f"refs/heads/{branch}") == sha

    async def _read_upstream(self) -> dict[str, str]:
        return await self.refs("refs/heads", "refs/tags")

    async def _fetch(self, remote: Remote, branch: str, seed: Path | None) -> str:
        ref = f"refs/heads/{branch}"
        if not re.fullmatch(r"[^\0- ~^:?*\[\\]+", branch):
            raise FleetError(f"{branch!r} is not a branch name. Check the repository's `base` setting.")
        if not self.path.exists():
            with failing_as(f"make the mirror {self.path}"):
                await self._create(seed, branch)
        async with self._writing(self._network):
            try:
                await self.run(*_FETCH, "--", remote.url, f"+{ref}:{ref}", remote=remote)
            except GitError as error:
                if "couldn't find remote ref" not in error.words:
                    raise
                if await self.remote_refs(remote, "refs/heads/*"):
                    raise FleetError(
                        f"{remote.url} has no branch {branch}. Check the repository's `base` setting."
                    ) from error
                raise FleetError(f"{remote.url} is empty. Push a first commit to it.") from error
            self._upstream = await self._read_upstream()
        return self._upstream[ref]

    async def _create(self, seed: Path | None, branch: str) -> None:
        version = (await self.git.run("version")).stdout.decode().strip()
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise FleetError("git {}.{} or later is needed, and this is {}.".format(*_OLDEST_GIT, version))
        draft = self.path.with_name(f"{self.path.name}~new")
        await run_sync(delete_tree, draft)
        await self.git.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={branch}", draft)
        with (draft / "config").open("a") as config:
            config.write(_CONFIG)
        if seed:
            # Only what the checkout had from a remote: its own branches are none of the agents' business.
            spec = f"+refs/remotes/*/{branch}:refs/seed/*"
            try:
                await Repository(self.git, draft).run(*_FETCH, "--no-tags", "--", seed, spec)
            except GitError:
                return await self._create(None, branch)  # a seed only saves time
        draft.rename(self.path)
        self._upstream = None
        return None

    @asynccontextmanager
    async def _writing(self, lane: _Lane) -> AsyncIterator[None]:
        """With the lane's lock held, any of its lock files was left by a command that was killed."""
        if lane.may_hold_locks:
            self._delete_drafts()
            await run_sync(self._delete, *lane.lock_files)
        lane.may_hold_locks = True
        try:
            yield
        except BaseException:
            self._upstream = None
            self._delete_drafts()  # they may be what fills the disk
            raise
        lane.may_hold_locks = False

    def _delete_drafts(self) -> None:
        if not (self._network.lock.locked() and self._local.lock.locked()):
            # In no thread, or the other lane could start meanwhile.
            self._delete("objects/pack/tmp_*", "objects/pack/.tmp-*")

    def _delete(self, *patterns: str) -> None:
        for pattern in patterns:
            for stale in list(self.path.glob(pattern)):
                stale.unlink(missing_ok=True)
