"""Look at many issues and pull requests in one call."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fleetd.core import checks
from fleetd.core.agent import Pr
from fleetd.github.client import Client
from fleetd.github.pulls import as_pr

BATCH = 100


class News(Struct):
    """By node id. What GitHub did not answer for is left out, and `faults` says why."""

    closed: dict[str, bool]
    prs: dict[str, Pr]
    faults: list[str]


class Lookout:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._latest: dict[str, tuple[object, Counter[str]]] = {}

    async def look(self, issues: Sequence[str], prs: Sequence[Pr]) -> News:
        """At most BATCH of each."""
        answer = await self._client.query("news", issues=issues, prs=[pr.id for pr in prs])
        faulty = {tuple(fault.path[:2]) for fault in answer.errors if fault.path}
        nodes = zip(issues, answer.data["issues"], strict=True)
        news = News({id: node["state"] == "CLOSED" for id, node in nodes if node}, {}, [])
        news.faults = [fault.message for fault in answer.errors]
        for index, (old, node) in enumerate(zip(prs, answer.data["prs"], strict=True)):
            if node:
                unknown = ("prs", index) in faulty
                ci, done = (old.ci, old.checks) if unknown else checks.verdict(await self._states(node))
                news.prs[old.id] = replace(as_pr(node), ci=ci, checks=done)
        return news

    async def _states(self, node: Any) -> Counter[str]:
        states: Counter[str] = Counter()
        for counts in node["statusCheckRollup"]["contexts"].values() if node["statusCheckRollup"] else ():
            for entry in counts or ():
                states[entry["state"]] += entry["count"]
        states = +states
        known = self._latest.pop(node["id"], None)
        if checks.FAILED.isdisjoint(states):
            return states
        fingerprint = (node["headRefOid"], states)
        latest = known[1] if known and known[0] == fingerprint else await self._runs(node["id"])
        if node["state"] == "OPEN":
            self._latest[node["id"]] = (fingerprint, latest)
        return latest

    async def _runs(self, id: str) -> Counter[str]:
        """The counts include runs that a later one superseded. This counts only the latest of each check."""
        nodes, page = [], {"hasNextPage": True, "endCursor": None}
        while page["hasNextPage"]:
            answer = await self._client.query("checks", id=id, after=page["endCursor"])
            if not (rollup := answer.whole()["node"]["statusCheckRollup"]):
                break
            nodes += rollup["contexts"]["nodes"]
            page = rollup["contexts"]["pageInfo"]
        latest = {
            str((node.get("context"), node.get("name"), node.get("checkSuite"))): node
            for node in sorted(nodes, key=lambda node: node.get("databaseId") or 0)
        }
        return Counter(n.get("conclusion") or n.get("status") or n["state"] for n in latest.values())
