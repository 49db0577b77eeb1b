"""Open a pull request and comment on it. Each write looks first for what an earlier try left."""

from typing import Any

from fleetd.core.agent import Change, Pr
from fleetd.github.client import Client


def as_pr(node: Any) -> Pr:
    return Pr(
        node["id"], node["number"], node["url"], node["state"].lower(), node["isDraft"], node["headRefOid"]
    )


async def find_pr(client: Client, repo: str, change: Change) -> Pr | None:
    """The branch's open pull request, whoever opened it; or an ended one that had our very commit."""
    owner, name = repo.split("/")
    repository = (await client.query("find_pr", owner=owner, name=name, branch=change.branch)).whole()[
        "repository"
    ]
    source = {"nameWithOwner": change.fork or repository["nameWithOwner"]}
    prs = [as_pr(node) for node in repository["pullRequests"]["nodes"] if node["headRepository"] == source]
    ours = [
        pr for pr in prs if pr.state == "open" or (pr.head == change.pushed and pr.id not in change.replaces)
    ]
    return max(ours, key=lambda pr: (pr.state == "open", pr.number), default=None)


async def open_pr(client: Client, repo: str, change: Change, title: str, body: str, draft: bool) -> Pr:
    if pr := await find_pr(client, repo, change):
        return pr
    head = f"{change.fork.split('/')[0]}:{change.branch}" if change.fork else change.branch
    made = await client.post(
        f"/repos/{repo}/pulls", title=title, body=body, head=head, base=change.base, draft=draft
    )
    return Pr(made["node_id"], made["number"], made["html_url"], "open", made["draft"], made["head"]["sha"])


async def comment(client: Client, repo: str, pr: Pr, text: str, key: str) -> None:
    marker = f"<!-- fleetd:{key} -->"
    earlier = (await client.query("pr_comments", id=pr.id)).whole()["node"]["comments"]["nodes"]
    if not any(marker in said["body"] for said in earlier):
        body = f"{text.strip()}\n\n<sub>Automated: written by a coding agent.</sub>\n{marker}"
        await client.post(f"/repos/{repo}/issues/{pr.number}/comments", body=body)


async def fork(client: Client, repo: str) -> str:
    """The name of the operator's fork, which GitHub may still be making."""
    return str((await client.post(f"/repos/{repo}/forks"))["full_name"])
