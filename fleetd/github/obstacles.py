"""What keeps an issue from being started: open blockers, a cycle of them, or a label in doubt."""

from typing import Any

import anyio

from fleetd.core.agent import Blocker, Intake, Issue
from fleetd.github.client import Client
from fleetd.github.issues import NotFound, depends_on, in_repo
from fleetd.github.people import People

MAX_WALK = 200
EDGES_LAST = 60.0

Key = tuple[str, int]


def _key(repo: str, number: int) -> Key:
    return repo.lower(), number


def _name_from(home: str, repo: str, number: int) -> str:
    return f"{'' if repo.lower() == home.lower() else repo}#{number}"


class Dependencies:
    def __init__(self, client: Client) -> None:
        self._client = client
        # Only the search for a cycle uses these, which a chain of issues would otherwise repeat for each.
        self._edges: dict[Key, tuple[float, list[Key]]] = {}
        self._closed: dict[Key, float] = {}

    async def blockers(self, issue: Issue, base: str, candidates: list[Key], paced: bool) -> list[Blocker]:
        """Those that are neither closed, nor fixed by a pull request that was merged into the base."""
        found = []
        for repo, number in candidates:
            here = repo.lower() == issue.repo.lower()
            if here and number == issue.number:
                continue
            node = await self._read(repo, number, paced)
            fixes = node.get("closedByPullRequestsReferences", {}).get("nodes", ()) if node and here else ()
            if not node or not (node["closed"] or {"state": "MERGED", "baseRefName": base} in fixes):
                found.append(Blocker(_name_from(issue.repo, repo, number), node["id"] if node else None))
        return found

    async def open_among(self, home: str, keys: list[Key]) -> list[str]:
        """For display, so a recent answer will do."""
        found = []
        for repo, number in keys:
            if self._closed.get(key := _key(repo, number), 0.0) > anyio.current_time():
                continue
            if (node := await self._read(repo, number, paced=False)) and node["closed"]:
                self._closed[key] = anyio.current_time() + EDGES_LAST
            else:
                found.append(_name_from(home, repo, number))
        return found

    async def cycle(self, issue: Issue, candidates: list[Key], paced: bool) -> str | None:
        """A cycle that the issue is in, or waits behind."""
        now, start = anyio.current_time(), _key(issue.repo, issue.number)
        self._edges = {key: known for key, known in self._edges.items() if known[0] > now}
        self._edges[start] = (now + EDGES_LAST, [_key(*key) for key in candidates if _key(*key) != start])
        cleared: set[Key] = set()

        async def walk(path: list[Key]) -> list[Key] | None:
            if path[-1] in path[:-1]:
                return path[path.index(path[-1]) :]
            if path[-1] in cleared or len(cleared) + len(path) > MAX_WALK:
                return None
            if path[-1] not in self._edges:
                await self._read(*path[-1], paced)
            for key in self._edges.get(path[-1], (0, []))[1]:
                if loop := await walk([*path, key]):
                    return loop
            cleared.add(path[-1])
            return None

        loop = await walk([start])
        if loop:  # the same words for each issue in it
            first = loop.index(min(loop))
            loop = [*loop[first:-1], *loop[: first + 1]]
        return " → ".join(_name_from(issue.repo, *key) for key in loop) if loop else None

    async def _read(self, repo: str, number: int, paced: bool) -> Any:
        try:
            node = (await in_repo(self._client, "blocker", repo, paced, number=number))["repository"][
                "issueOrPullRequest"
            ]
        except NotFound:
            node = None
        edges = depends_on(node, repo) if node and "body" in node and not node["closed"] else []
        own = _key(repo, number)
        self._edges[own] = (
            anyio.current_time() + EDGES_LAST,
            [_key(*key) for key in edges if _key(*key) != own],
        )
        return node


async def vet_label(
    client: Client, people: People, issue: Issue, intake: Intake, paced: bool
) -> tuple[bool, str | None]:
    """Whether the label is still on, and why it may not stand for the text that is there now."""

    async def history(repo: str, number: int) -> Any:
        return (await in_repo(client, "history", repo, paced, number=number))["repository"]["issue"]

    bearer, label = await history(intake.repo, intake.number), intake.label.lower()
    if label not in (node["name"].lower() for node in bearer["labels"]["nodes"]):
        return False, None
    events = [
        e for e in bearer["timelineItems"]["nodes"] if "label" in e and e["label"]["name"].lower() == label
    ]
    # An issue template lets anyone put a label on.
    if not events or not await people.trusts(intake.repo, events[-1]["actor"]):
        return (
            True,
            f"it was labelled by {_name(events[-1]['actor'] if events else None)}, who has no write access",
        )
    own = (
        bearer
        if (intake.repo, intake.number) == (issue.repo, issue.number)
        else await history(issue.repo, issue.number)
    )
    edits = [(edit["editedAt"], edit["editor"]) for edit in own["userContentEdits"]["nodes"]]
    edits += [
        (event["createdAt"], event["actor"])
        for event in own["timelineItems"]["nodes"]
        if "label" not in event
    ]
    for at, editor in edits:
        if at >= events[-1]["createdAt"] and not await people.trusts(issue.repo, editor):
            return True, f"{_name(editor)}, who has no write access, edited it after it was labelled"
    return True, "it has too many edits to check" if own["userContentEdits"]["pageInfo"][
        "hasNextPage"
    ] else None


def _name(actor: Any) -> str:
    return f"@{actor['login']}" if actor else "someone unknown"
