"""Whose words may be put in front of an agent."""

from collections.abc import Callable, Container
from typing import Any
from urllib.parse import quote

import anyio

from fleetd.core.change import Remark
from fleetd.github.client import Client, Refused

TRUST_LASTS = 60.0
MARKER = "<!-- fleetd:"


class People:
    def __init__(self, client: Client, bots: Callable[[], tuple[str, ...]]) -> None:
        self._client = client
        self._bots = bots
        self._writers: dict[tuple[str, str], tuple[float, bool]] = {}
        self._asking = anyio.Lock(fast_acquire=True)

    async def remark(
        self, repo: str, node: Any, where: str, seen: Container[str] = (), **more: Any
    ) -> Remark:
        """A fleetd's replies come from its operator's account, and are known by their last line."""
        automated = node["body"].rstrip().rpartition("\n")[2].startswith(MARKER)
        moot = bool(more.pop("moot", False) or automated or node.get("isMinimized") or node["id"] in seen)
        return Remark(
            id=node["id"],
            author=node["author"]["login"] if node["author"] else "ghost",
            text=node["body"],
            url=node["url"],
            where=where,
            trusted=not moot and await self.wrote_trusted(repo, node),
            moot=moot,
            bot=bool(node["author"]) and node["author"]["__typename"] == "Bot",
            **more,
        )

    async def wrote_trusted(self, repo: str, words: Any) -> bool:
        """Of all associations, only OWNER implies write access."""
        if words["author"] and (words["viewerDidAuthor"] or words["authorAssociation"] == "OWNER"):
            return True
        return await self.trusts(repo, words["author"])

    async def trusts(self, repo: str, actor: Any) -> bool:
        """A listed bot, or someone with write access."""
        if not actor:
            return False
        if actor["__typename"] == "Bot":
            return _bot_name(actor["login"]) in map(_bot_name, self._bots())
        login = actor["login"]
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
