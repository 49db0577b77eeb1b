"""Take the pulse of many issues and pull requests in one call."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fleetd.core import checks
from fleetd.core.polling import IssuePulse, PrPulse
from fleetd.github.client import Client
from fleetd.github.pulls import as_pr


class Pulses(Struct):
    """By node id. What GitHub did not answer for is left out, and `faults` says why."""

    issues: dict[str, IssuePulse]
    prs: dict[str, PrPulse]
    blockers: dict[str, bool]
    gone: set[str]  # issues that were not found
    faults: list[str]


async def take_pulses(
    client: Client, issues: Sequence[str], prs: Sequence[str], blockers: Sequence[str]
) -> Pulses:
    answer = await client.query("pulse", paced=True, issues=issues, prs=prs, blockers=blockers)
    faulty = {tuple(fault.path[:2]) for fault in answer.errors if fault.path}
    unplaced = any(not fault.path for fault in answer.errors)
    missing = [
        f
        for f in answer.errors
        if f.type == "NOT_FOUND" and f.path and len(f.path) == 2 and f.path[0] == "issues"
    ]

    def answered(field: str, ids: Sequence[str]) -> list[tuple[str, Any, bool]]:
        nodes = enumerate(zip(ids, answer.data.get(field) or (), strict=False))
        return [(id, node, not unplaced and (field, n) not in faulty) for n, (id, node) in nodes if node]

    return Pulses(
        {
            id: IssuePulse(node["state"] == "CLOSED", node["comments"]["totalCount"], node["updatedAt"])
            for id, node, _ in answered("issues", issues)
        },
        {id: _pr_pulse(node, whole) for id, node, whole in answered("prs", prs)},
        {id: node["closed"] for id, node, _ in answered("blockers", blockers)},
        {issues[int(fault.path[1])] for fault in missing if fault.path},
        [fault.message for fault in answer.errors if fault not in missing],
    )


def _pr_pulse(node: Any, whole: bool) -> PrPulse:
    states: Counter[str] = Counter()
    for counts in node["statusCheckRollup"]["contexts"].values() if node["statusCheckRollup"] else ():
        for entry in counts or ():
            states[entry["state"]] += entry["count"]
    ci, (done, total) = checks.verdict(states) if whole else ("pending", (0, 0))
    # Past a failure, the counts cannot tell what is superseded, so the details must: but not for every step.
    red = (sum(states[state] for state in checks.FAILED), done == total, total) if ci == "failing" else None
    # `updatedAt` is in whole seconds, so a change can hide behind one that is still this second's.
    unripe = abs(time.time() - datetime.fromisoformat(node["updatedAt"]).timestamp()) < 2
    mark = repr((node["updatedAt"], unripe, node["totalCommentsCount"], red, whole))
    return PrPulse(replace(as_pr(node), ci=ci, checks=(done, total)), whole and not red, mark)
