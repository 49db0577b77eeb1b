"""Read issues: one in full, or a repository's open ones."""

from collections.abc import AsyncIterator
from typing import Any

from fleetd.core import backlog
from fleetd.core.agent import Issue
from fleetd.core.snapshot import Brief
from fleetd.github.client import Client
from fleetd.github.people import People
from fleetd.protocol.errors import FleetError

MAX_OPEN_ISSUES = 20_000


class NotFound(FleetError):
    pass


async def in_repo(client: Client, query: str, repo: str, paced: bool = False, **variables: object) -> Any:
    """The whole answer to a query on one repository."""
    owner, name = repo.split("/")
    answer = await client.query(query, paced=paced, owner=owner, name=name, **variables)
    for fault in answer.errors:
        if fault.type == "NOT_FOUND" and fault.path == ["repository"]:
            raise NotFound(f"{client.host.name} has no repository {repo}, or the token cannot read it")
        if fault.type == "NOT_FOUND" and len(fault.path or ()) == 2:
            raise NotFound(f"{repo} has no issue #{variables.get('number')}")
    return answer.whole()


def named(issue: Any, field: str, only_open: bool = False) -> list[tuple[str, int]]:
    """The issues in a field that an older server may lack."""
    found = issue.get(field) or {"nodes": []}
    nodes = [
        node for node in found.get("nodes", [found]) if node and (node["state"] == "OPEN" or not only_open)
    ]
    return [(node["repository"]["nameWithOwner"], node["number"]) for node in nodes]


def depends_on(issue: Any, repo: str) -> list[tuple[str, int]]:
    """Less the linked blockers that are known to be closed."""
    closed = set(named(issue, "blockedBy")) - set(linked := named(issue, "blockedBy", only_open=True))
    found = [*linked, *backlog.declared_blockers(issue["body"], repo)]
    return [key for key in dict.fromkeys(found) if key not in closed]


async def read_issue(client: Client, people: People, repo: str, number: int, paced: bool = False) -> Brief:
    data = await in_repo(client, "issue", repo, paced, number=number)
    repository, issue = data["repository"], data["repository"]["issueOrPullRequest"]
    if issue["__typename"] != "Issue":
        raise FleetError(f"{repo}#{number} is a pull request, not an issue")
    if repository["isArchived"]:
        raise FleetError(f"{repo} is archived, so it takes no pull request")
    if not repository["defaultBranchRef"]:
        raise FleetError(f"{repo} is empty.\nPush a first commit for the agent to start from.")
    repo, page = repository["nameWithOwner"], issue["comments"]
    said = page["nodes"]
    while page["pageInfo"]["hasNextPage"]:
        more = await in_repo(client, "issue", repo, paced, number=number, after=page["pageInfo"]["endCursor"])
        page = more["repository"]["issueOrPullRequest"]["comments"]
        said += page["nodes"]
    links = [
        *(n for name, n in named(issue, "parent") if name == repo),
        *backlog.linked_issues(issue["body"], repo),
    ]
    others = [
        user["login"] for user in issue["assignees"]["nodes"] if user["login"] != data["viewer"]["login"]
    ]
    fixes = issue.get("closedByPullRequestsReferences", {}).get("nodes", ())
    prs = [pr for pr in fixes if pr and pr["state"] == "OPEN"]
    return Brief(
        issue=Issue(
            id=issue["id"],
            repo=repo,
            repo_url=repository["url"],
            number=number,
            title=issue["title"],
            # An app's token has no viewerPermission.
            can_push=repository["viewerPermission"] not in ("READ", "TRIAGE"),
            trusted=await people.wrote_trusted(repo, issue),
            closed=issue["state"] == "CLOSED",
            links=tuple(link for link in dict.fromkeys(links) if link != number)[: backlog.MAX_LINKS],
        ),
        url=issue["url"],
        body=issue["body"],
        remarks=[await people.remark(repo, node, "on the issue") for node in said],
        default_branch=repository["defaultBranchRef"]["name"],
        tip=repository["defaultBranchRef"]["target"]["oid"],
        pr_template=next((template["body"] for template in repository["pullRequestTemplates"] or ()), None),
        is_parent=bool(named(issue, "subIssues")),
        children=named(issue, "subIssues", only_open=True),
        depends_on=depends_on(issue, repo),
        rivals=[
            *(f"is assigned to @{login}" for login in others),
            *(f"already has an open pull request, #{pr['number']}" for pr in prs),
        ],
    )


async def open_issues(
    client: Client, query: str, repo: str, paced: bool = False, **variables: object
) -> AsyncIterator[Any]:
    """The nodes of a query's `repository.issues`, page after page."""
    after = None
    for _ in range(MAX_OPEN_ISSUES // 100):
        page = (await in_repo(client, query, repo, paced, after=after, **variables))["repository"]["issues"]
        for node in page["nodes"]:
            yield node
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]
    raise FleetError(f"{repo} has over {MAX_OPEN_ISSUES} open issues, which is the limit")
