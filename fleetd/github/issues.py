"""Read an issue, and tell whose words may be put in front of an agent."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import anyio
from msgspec import Struct

from fleetd.core.agent import Issue
from fleetd.github.client import Client, Refused
from fleetd.protocol.errors import FleetError

TRUST_LASTS = 60.0


class Brief(Struct, frozen=True, kw_only=True):
    """An issue with its text, and its repository's default branch, as of now."""

    issue: Issue
    url: str
    body: str
    comments: list[tuple[str, str]]  # the trusted ones: login and text
    withheld: int
    default_branch: str
    tip: str


class Issues:
    def __init__(self, client: Client, bots: Callable[[], tuple[str, ...]]) -> None:
        self._client = client
        self._bots = bots
        self._writers: dict[tuple[str, str], tuple[float, bool]] = {}
        self._asking = anyio.Lock(fast_acquire=True)

    async def read(self, repo: str, number: int) -> Brief:
        repository, issue = await self._page(repo, number, None)
        repo, page = repository["nameWithOwner"], issue["comments"]
        said = page["nodes"]
        while page["pageInfo"]["hasNextPage"]:
            page = (await self._page(repo, number, page["pageInfo"]["endCursor"]))[1]["comments"]
            said += page["nodes"]
        said = [comment for comment in said if not comment["isMinimized"]]
        trusted = [comment for comment in said if await self.trusts(repo, comment)]
        return Brief(
            issue=Issue(
                id=issue["id"],
                repo=repo,
                repo_url=repository["url"],
                number=number,
                title=issue["title"],
                # An app's token has no viewerPermission.
                can_push=repository["viewerPermission"] not in ("READ", "TRIAGE"),
                trusted=await self.trusts(repo, issue),
                closed=issue["state"] == "CLOSED",
            ),
            url=issue["url"],
            body=issue["body"],
            comments=[(comment["author"]["login"], comment["body"]) for comment in trusted],
            withheld=len(said) - len(trusted),
            default_branch=repository["defaultBranchRef"]["name"],
            tip=repository["defaultBranchRef"]["target"]["oid"],
        )

    async def _page(self, repo: str, number: int, after: str | None) -> tuple[Any, Any]:
        owner, name = repo.split("/")
        answer = await self._client.query("issue", owner=owner, name=name, number=number, after=after)
        if any(fault.type == "NOT_FOUND" for fault in answer.errors):
            if answer.data["repository"]:
                raise FleetError(f"{repo} has no issue #{number}")
            raise FleetError(
                f"{self._client.host.name} has no repository {repo}, or the token cannot read it"
            )
        repository = answer.whole()["repository"]
        if repository["issueOrPullRequest"]["__typename"] != "Issue":
            raise FleetError(f"{repo}#{number} is a pull request, not an issue")
        if repository["isArchived"]:
            raise FleetError(f"{repo} is archived, so it takes no pull request")
        if not repository["defaultBranchRef"]:
            raise FleetError(f"{repo} is empty.\nPush a first commit for the agent to start from.")
        return repository, repository["issueOrPullRequest"]

    async def trusts(self, repo: str, words: Any) -> bool:
        """The operator, a listed bot, or someone with write access, which only OWNER implies."""
        author = words["author"]
        if not author:
            return False
        if words["viewerDidAuthor"] or words["authorAssociation"] == "OWNER":
            return True
        if author["__typename"] == "Bot":
            return _bot_name(author["login"]) in map(_bot_name, self._bots())
        return await self._can_write(repo, author["login"])

    async def _can_write(self, repo: str, login: str) -> bool:
        async with self._asking:
            now = anyio.current_time()
            self._writers = {key: known for key, known in self._writers.items() if known[0] > now}
            if (repo, login) not in self._writers:
                try:
                    access = await self._client.get(f"/repos/{repo}/collaborators/{quote(login)}/permission")
                except Refused:  # only those with push access may ask
                    access = {}
                self._writers[repo, login] = (
                    now + TRUST_LASTS,
                    access.get("permission") in ("admin", "write"),
                )
            return self._writers[repo, login][1]


def _bot_name(login: str) -> str:
    return login.lower().removesuffix("[bot]")
