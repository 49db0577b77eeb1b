"""Read all that matters of one pull request."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from fleetd.core import checks
from fleetd.core.agent import Agent
from fleetd.core.change import Remark
from fleetd.core.snapshot import Check, Snapshot
from fleetd.github.client import Answer, Client
from fleetd.github.people import People
from fleetd.github.pulls import as_pr
from fleetd.protocol.errors import TransientError

_METHODS = {"squash": "squashMergeAllowed", "merge": "mergeCommitAllowed", "rebase": "rebaseMergeAllowed"}
_REVIEWS = {"CHANGES_REQUESTED": "requests changes", "APPROVED": "approves, and adds"}


async def read_pr(client: Client, people: People, agent: Agent) -> Snapshot:
    assert agent.change.pr
    data, lists, fault = await _pages(client, agent.change.pr.id, agent.issue.id)
    node, found = data["pr"], None if fault else latest_checks(lists["checks"])
    states = Counter(check.state for check in found or ())
    ci, progress = (agent.change.pr.ci, agent.change.pr.checks) if fault else checks.verdict(states)
    verdicts = node["latestOpinionatedReviews"]["nodes"]
    return Snapshot(
        pr=replace(as_pr(node), ci=ci, checks=progress),
        checks=found,
        fault=fault,
        remarks=await _remarks(people, agent, lists),
        issue_closed=not data["issue"] or data["issue"]["state"] == "CLOSED",
        objections=[
            f"@{(r['author'] or {}).get('login')}" for r in verdicts if r["state"] == "CHANGES_REQUESTED"
        ],
        has_queue=node["isMergeQueueEnabled"],
        ejection=next((event["reason"] for event in node["timelineItems"]["nodes"]), None),
        methods=[method for method, field in _METHODS.items() if node["repository"][field]],
    )


async def _pages(client: Client, pr: str, issue: str) -> tuple[Any, dict[str, list[Any]], str | None]:
    """Every list is paged to its end at once. One that has ended gives empty pages."""
    lists: dict[str, list[Any]] = {name: [] for name in ("checks", "reviews", "threads", "comments", "notes")}
    cursors: dict[str, str] = {}
    heads, fault, more = set[str](), None, True
    while more:
        answer = await client.query("detail", paced=not heads, pr=pr, issue=issue, **cursors)
        # A fine-grained token may not read checks, and an issue can be deleted. The rest still stands.
        others = [f for f in answer.errors if "statusCheckRollup" not in (f.path or ())]
        fault = fault or next((f.message for f in answer.errors if f not in others), None)
        data = Answer(
            answer.data, [f for f in others if (f.type, f.path) != ("NOT_FOUND", ["issue"])]
        ).whole()
        node, rollup = data["pr"], data["pr"]["statusCheckRollup"]
        heads |= {node["headRefOid"], *([rollup["commit"]["oid"]] if rollup and rollup["commit"] else ())}
        pages = {
            "checks": rollup and rollup["contexts"],
            "reviews": node["reviews"],
            "threads": node["reviewThreads"],
            "comments": node["comments"],
            "notes": data["issue"] and data["issue"]["comments"],
        }
        more = False
        for name, page in pages.items():
            if page and page["nodes"]:
                lists[name] += filter(None, page["nodes"])
                cursors[name], more = page["pageInfo"]["endCursor"], more or page["pageInfo"]["hasNextPage"]
    if len(heads) > 1:
        raise TransientError("the pull request got a new commit while it was being read")
    return data, lists, fault


def latest_checks(nodes: list[Any]) -> list[Check]:
    """Superseded runs stay in the list, in no order. The latest of a check has the highest id."""
    latest: dict[object, Check] = {}
    # A workflow that is running again has yet to make its later jobs, so none of its older runs counts.
    suites = [node["checkSuite"] for node in nodes if (node.get("checkSuite") or {}).get("workflowRun")]
    running = sorted(
        (s["workflowRun"] for s in suites if s["status"] != "COMPLETED"), key=lambda run: run["databaseId"]
    )
    newest = {(str(run["workflow"]), run["event"]): run["databaseId"] for run in running}
    for node in sorted(nodes, key=lambda node: node.get("databaseId") or 0):
        if "context" in node:
            latest[node["context"]] = Check(
                name=node["context"],
                state=node["state"],
                url=node["targetUrl"] or "",
                summary=node["description"] or "",
            )
            continue
        suite, run = node["checkSuite"], node["checkSuite"]["workflowRun"] or {}
        workflow = (str(run.get("workflow")), run.get("event"))
        if run and run["databaseId"] < newest.get(workflow, 0):
            continue
        latest[node["name"], str(suite["app"]), workflow] = Check(
            name=node["name"],
            state=node["conclusion"] or node["status"],
            url=node["detailsUrl"] or "",
            summary="\n".join(filter(None, (node["title"], node["summary"]))),
            id=node["databaseId"] or 0,
            run=run.get("databaseId"),
            attempt=run.get("runAttempt", 0),
            run_over=not run or suite["status"] == "COMPLETED",
        )
    return list(latest.values())


async def _remarks(people: People, agent: Agent, lists: dict[str, list[Any]]) -> list[Remark]:
    async def remark(node: Any, where: str, **more: Any) -> Remark:
        return await people.remark(agent.issue.repo, node, where, agent.change.seen, **more)

    # What is PENDING is the operator's own unsent draft, and counts once it is sent.
    found = [
        await remark(
            review,
            _REVIEWS.get(review["state"], "in a review"),
            demands=review["state"] == "CHANGES_REQUESTED",
            moot=review["state"] == "DISMISSED",
        )
        for review in lists["reviews"]
        if review["state"] != "PENDING"
    ]
    for thread in lists["threads"]:
        line = thread["line"] or thread["originalLine"]
        where = f"on {thread['path']}" + (f":{line}" if line else "")
        sent = (node for node in thread["comments"]["nodes"] if node["state"] != "PENDING")
        if not thread["isResolved"]:
            found += [await remark(node, where, thread=thread["id"]) for node in sent]
    found += [await remark(node, "on the pull request") for node in lists["comments"]]
    return found + [await remark(node, "on the issue") for node in lists["notes"]]
