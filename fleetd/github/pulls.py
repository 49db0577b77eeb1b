"""Open a pull request and comment on it. Each write looks first for what an earlier try left."""

from typing import Any

from fleetd.config.settings import RepoSettings
from fleetd.core.change import Change, Pr
from fleetd.core.rows import Comment
from fleetd.github.client import Client, Refused
from fleetd.github.people import MARKER


def as_pr(node: Any) -> Pr:
    """Any query's pull request. What it did not ask for is unknown."""
    gates = {"CONFLICTING": "DIRTY", "MERGEABLE": node.get("mergeStateStatus")}
    return Pr(
        *(
            node["id"],
            node["number"],
            node["url"],
            node["state"].lower(),
            node["isDraft"],
            node["headRefOid"],
        ),
        gate=gates.get(node.get("mergeable")) or "UNKNOWN",
        decision=node.get("reviewDecision"),
        base=node.get("baseRefName"),
        queued=bool(node.get("mergeQueueEntry")),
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


async def comment(client: Client, repo: str, pr: Pr, said: Comment, key: str) -> str:
    """Returns a line for the timeline."""
    done = f"{'replied in a thread of' if said.thread else 'commented on'} #{pr.number}"
    marker = f"{MARKER}{key} -->"
    node = (await client.query("last_comments", id=said.thread or pr.id)).whole()["node"]
    if any(marker in earlier["body"] for earlier in (node.get("replies") or node["comments"])["nodes"]):
        return done
    body = f"{said.text.strip()}\n\n<sub>Automated: written by a coding agent.</sub>\n{marker}"
    if said.thread:
        async with client.writing():
            made = await client.mutate("reply", thread=said.thread, body=body)
        if made["addPullRequestReviewThreadReply"]["comment"]["state"] == "PENDING":
            return f"its reply went into your pending review of #{pr.number}, and shows once you submit that"
    else:
        await client.post(f"/repos/{repo}/issues/{pr.number}/comments", body=body)
    return done


async def decorate(client: Client, repo: str, pr: Pr, settings: RepoSettings) -> list[str]:
    """Both calls can be repeated. Returns what GitHub refused."""
    # GitHub refuses the whole request if it names the author, as a team's shared config may.
    login = (await client.query("viewer")).whole()["viewer"]["login"] if settings.reviewers else ""
    names = [name.removeprefix("@") for name in settings.reviewers]
    people = {
        "reviewers": [name for name in names if "/" not in name and name.lower() != login.lower()],
        "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
    }
    refusals = []
    calls = {
        f"issues/{pr.number}/labels": {"labels": list(settings.pr_labels)},
        f"pulls/{pr.number}/requested_reviewers": people,
    }
    for path, body in calls.items():
        try:
            if any(body.values()):
                await client.post(f"/repos/{repo}/{path}", **body)
        except Refused as error:
            refusals.append(f"could not set {next(iter(body))}: {error}")
    return refusals


async def fork(client: Client, repo: str) -> str:
    """The name of the operator's fork, which GitHub may still be making."""
    return str((await client.post(f"/repos/{repo}/forks"))["full_name"])
