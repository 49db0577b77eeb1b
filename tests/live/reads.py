"""Each of the daemon's reads, on a repository's own issues and pull requests."""

from contextlib import aclosing
from itertools import cycle, islice

from fleetd.core import polling
from fleetd.core.agent import Agent, Intake, Issue
from fleetd.core.change import Change
from fleetd.core.checks import FAILED
from fleetd.github import actions, detail, issues, obstacles, pulls, pulse
from fleetd.github.client import Refused
from fleetd.github.people import People
from fleetd.protocol.errors import FleetError

# The points that the daemon's budget counts on for one call of each query.
POINTS = {
    "Viewer": 1,
    "OpenIssues": 2,
    "Labelled": 1,
    "Issue": 1,
    "Blocker": 1,
    "History": 1,
    "Pulse": 1,
    "Detail": 1,
    "BaseChecks": 1,
    "FindPr": 1,
    "LastComments": 1,
}
DETAILED = 3

_SAMPLE = """
query Sample($owner: String!, $name: String!) {
  repository(owner: $owner, name: $name) {
    nameWithOwner
    issues(last: 100) { nodes { id number labels(first: 1) { nodes { name } } } }
    open: pullRequests(last: 50, states: OPEN) { nodes { ...Sampled } }
    ended: pullRequests(last: 50, states: [MERGED, CLOSED]) { nodes { ...Sampled } }
  }
}
fragment Sampled on PullRequest {
  id number url state isDraft headRefOid headRefName baseRefName headRepository { nameWithOwner }
}
"""


async def sample(client, repo):
    owner, name = repo.split("/")
    found = (await client.ask(_SAMPLE, owner=owner, name=name))["repository"]
    prs = [*reversed(found["open"]["nodes"]), *reversed(found["ended"]["nodes"])]
    if not (prs and found["issues"]["nodes"]):
        raise FleetError(f"{repo} needs an issue and a pull request to read.\nChoose a busier repository.")
    return Reads(client, found["nameWithOwner"], found["issues"]["nodes"][::-1], prs[: polling.MAX_PRS])


class Reads:
    """Each read returns a few words on what the daemon's parser made of the answer."""

    def __init__(self, client, repo, issue_nodes, pr_nodes):
        self._client, self._repo, self._issues, self._prs = client, repo, issue_nodes, pr_nodes
        self._people = People(client, tuple)
        node = next((node for node in issue_nodes if node["labels"]["nodes"]), issue_nodes[0])
        self._label = next((label["name"] for label in node["labels"]["nodes"]), "fleet")
        self._issue = Issue(
            id=node["id"],
            repo=repo,
            repo_url="",
            number=node["number"],
            title="",
            can_push=False,
            trusted=False,
        )
        self._snapshots = []

    def __iter__(self):
        yield from (self.viewer, self.open_issues, self.labelled, self.issue, self.blocker, self.history)
        yield from (
            self.pulse,
            self.detail,
            self.base_checks,
            self.find_pr,
            self.last_comments,
            self.evidence,
        )

    async def viewer(self):
        return f"the token is @{(await self._client.query('viewer')).whole()['viewer']['login']}'s"

    async def open_issues(self):
        nodes = await self._first_page("open_issues")
        blocked = sum(bool(issues.depends_on(node, self._repo)) for node in nodes)
        return f"{len(nodes)} open issues on the first page, {blocked} with blockers"

    async def labelled(self):
        return f"{len(await self._first_page('labelled', label=self._label))} labelled {self._label!r}"

    async def issue(self):
        brief = await issues.read_issue(self._client, self._people, self._repo, self._issue.number)
        return f"#{brief.issue.number}: {len(brief.remarks)} comments, {len(brief.children)} open sub-issues"

    async def blocker(self):
        keys = [(self._repo, self._issue.number), (self._repo, self._prs[0]["number"])]
        still_open = await obstacles.Dependencies(self._client).open_among(self._repo, keys)
        return f"{len(still_open)} of {len(keys)} would block"

    async def history(self):
        intake = Intake(self._label, self._repo, self._issue.number)
        labelled, doubt = await obstacles.vet_label(self._client, self._people, self._issue, intake, False)
        return f"#{intake.number}: {doubt or ('its label holds' if labelled else 'it has no label')}"

    async def pulse(self):
        """The fullest batch that the poller sends. A small repository's ids are repeated to fill it."""
        ids = _filled(self._issues, polling.MAX_CONNECTIONS - polling.MAX_PRS)
        prs = _filled(self._prs, polling.MAX_PRS)
        found = await pulse.take_pulses(self._client, ids, prs, _filled(self._issues, polling.MAX_IDS))
        if found.faults or (found.issues.keys(), found.prs.keys()) != (set(ids), set(prs)):
            raise FleetError(f"a partial answer: {next(iter(found.faults), 'some ids were left out')}")
        return f"{len(prs)} PRs ({len(found.prs)} distinct) and {len(ids)} issues ({len(found.issues)})"

    async def detail(self):
        for node in self._prs[:DETAILED]:
            blank = dict.fromkeys(("key", "name", "profile", "driver", "branch", "root", "worktree"), "")
            agent = Agent(id=0, issue=self._issue, change=_change(node), **blank)
            self._snapshots.append(snapshot := await detail.read_pr(self._client, self._people, agent))
            if snapshot.fault:
                raise FleetError(f"cannot read the checks of #{node['number']}: {snapshot.fault}")
        return "; ".join(f"#{s.pr.number}: CI {s.pr.ci}, {len(s.remarks)} remarks" for s in self._snapshots)

    async def base_checks(self):
        return (
            f"{len(await actions.failing_on_base(self._client, pulls.as_pr(self._prs[0])))} fail on the base"
        )

    async def find_pr(self):
        """One whose fork is deleted has no branch to be found by."""
        node = next((node for node in self._prs if node["headRepository"]), self._prs[0])
        found = await pulls.find_pr(self._client, self._repo, _change(node))
        if node["headRepository"] and not found:
            raise FleetError(f"#{node['number']} was not found by its branch")
        return f"#{found.number}, by its branch" if found else "none has a branch"

    async def last_comments(self):
        threads = [
            remark.thread for snapshot in self._snapshots for remark in snapshot.remarks if remark.thread
        ]
        counts = []
        for id, field in zip([self._prs[0]["id"], *threads], ("comments", "replies"), strict=False):
            node = (await self._client.query("last_comments", id=id)).whole()["node"]
            counts.append(f"{len(node[field]['nodes'])} {field}")
        return ", ".join(counts)

    async def evidence(self):
        checks = [check for snapshot in self._snapshots for check in snapshot.checks or ()]
        jobs = [check for check in checks if check.run and check.state in ("SUCCESS", "FAILURE")]
        if not (job := max(jobs, key=lambda job: (job.state in FAILED, job.id), default=None)):
            return "not checked: these pull requests have no finished job of GitHub Actions"
        notes = f"{job.name!r}: {len(await actions.annotations(self._client, self._repo, job))} annotations"
        try:
            return f"{notes}, a log of {len(await actions.log(self._client, self._repo, job)):,} bytes"
        except Refused as error:
            if "answered 410" not in str(error):
                raise
            return f"{notes}; its log has expired"

    async def _first_page(self, query, **variables):
        nodes = []
        async with aclosing(issues.open_issues(self._client, query, self._repo, **variables)) as found:
            async for node in found:
                nodes.append(node)
                if len(nodes) == 100:
                    break
        return nodes


def _filled(nodes, count):
    return [node["id"] for node in islice(cycle(nodes), count)]


def _change(node):
    fork = node["headRepository"] and node["headRepository"]["nameWithOwner"]
    branch, base, pr = node["headRefName"], node["baseRefName"], pulls.as_pr(node)
    return Change(key="", branch=branch, base=base, fork=fork, pushed=pr.head, pr=pr)
