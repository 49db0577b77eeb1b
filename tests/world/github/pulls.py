"""Pull requests: their head, whether they can merge, the merge queue and the merge."""

import re
from contextlib import contextmanager
from typing import NamedTuple

from tests.world.github import reviews
from tests.world.github.issues import Issue, Numbered
from tests.world.github.said import locked

_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#(\d+)\b", re.I)
_QUEUE_BOT = "github-merge-queue[bot]"


class Merge(NamedTuple):
    """`via` is "button", "api" or "queue". `checks` is each check's newest state at that moment, by name."""

    head: str
    by: str
    method: str
    via: str
    checks: dict[str, str]


class Pull(Numbered):
    """While `computing` is set, `mergeable` and `mergeStateStatus` are UNKNOWN.

    `merge_state` overrides `mergeStateStatus` alone: HAS_HOOKS, say, or CLEAN on a draft.
    """

    typename = "PullRequest"
    url_part = "pull"

    def __init__(self, repo, title, body, author, head, base, head_repo=None, draft=False):
        super().__init__(repo, None, title, body, author)
        self.head_repository = head_repo or repo
        self.is_cross_repository = self.head_repository is not repo
        self.head_ref_name = head
        self.base_ref_name = base
        self.is_draft = draft
        self.head_ref_oid = self.merged_at = self.merge_commit = self.merged_as = None
        self.merge_queue_entry = self.merge_state = None
        self.computing = self._lagging = False
        self.reviews = []
        self.threads = []
        self.reviewers = []
        self.team_reviewers = []
        self.enqueued = []
        assert self.head_repository.sha(head), f"{self.head_repository} has no branch {head}"
        repo.numbered[self.number] = self
        for issue in self._closes():
            issue.linked_pulls.append(self)
        self.follow_head()

    @property
    def merged(self):
        return self.state == "MERGED"

    @property
    def merged_by(self):
        return self.merged_as and self.merged_as.by

    @property
    def total_comments_count(self):
        submitted = [review for review in self.reviews if not review.pending]
        return len(self.comments) + sum(bool(review.body) + len(review.comments) for review in submitted)

    @property
    def head(self):
        return self.repository.at(self.head_ref_oid)

    @property
    def checks(self):
        """The check runs and statuses of the head commit. A push starts with none."""
        return self.head.checks

    @property
    def rule(self):
        return self.repository.rules[self.base_ref_name]

    @property
    def conflicts(self):
        return self.repository.compare(self).conflicts

    @property
    def behind(self):
        return self.repository.compare(self).behind

    @property
    def mergeable(self):
        if self.computing or self.closed or not self.repository.sha(self.base_ref_name):
            return "UNKNOWN"
        return "CONFLICTING" if self.conflicts else "MERGEABLE"

    @property
    def merge_state_status(self):
        if status := self.merge_state or {"UNKNOWN": "UNKNOWN", "CONFLICTING": "DIRTY"}.get(self.mergeable):
            return status
        if self.is_draft:
            return "DRAFT"
        if self.rule.objection(self):
            return "BEHIND" if self.rule.finds_stale(self) else "BLOCKED"
        return "CLEAN" if self.head.state == "SUCCESS" else "UNSTABLE"

    @locked
    def follow_head(self):
        repo, sha = self.repository, self.head_repository.sha(self.head_ref_name)
        if self.closed or self._lagging or sha == self.head_ref_oid:
            return
        if sha is None:
            self.close()
            return
        repo.git.take(self.head_repository.git, sha, f"refs/pull/{self.number}/head")
        # `baseRefOid` does not follow the base branch.
        self.head_ref_oid, self.base_ref_oid = sha, repo.sha(self.base_ref_name)
        self.touch()
        self._leave_queue("manual")
        for thread in self.threads:
            thread.follow_head()
        if repo.on_push:
            repo.on_push(self)

    @contextmanager
    def lagging(self):
        """Meanwhile a push moves the branch, but the pull request shows its old head and checks."""
        self._lagging = True
        try:
            yield
        finally:
            self._lagging = False
            self.follow_head()

    @locked
    def check(self, name, state="success", *, required=False, **options):
        """Report a check run on the head. The options are those of Commit.check."""
        self.rule.required += [name] * required
        return self.head.check(name, state, **{"event": "pull_request", **options})

    @locked
    def status(self, context, state="success", *, required=False, **options):
        """Set a commit status on the head. The options are those of Commit.set_status."""
        self.rule.required += [context] * required
        return self.head.set_status(context, state, **options)

    @locked
    def review(self, state="commented", body="", author="maintainer", comments=()):
        """`state` is "approved", "changes_requested", "commented" or "pending".

        Each of `comments`, a (path, line, body), starts a thread.
        """
        review = reviews.Review(self, body, author)
        for comment in comments:
            reviews.Thread(review, *comment)
        if state.upper() != "PENDING":
            review.submit(state)
        return review

    @locked
    def set_draft(self, draft=True):
        """This does not take it out of the merge queue."""
        self.is_draft = draft
        self.touch()

    @locked
    def update_branch(self):
        """Merge the base into the head branch."""
        base, source = self.repository.sha(self.base_ref_name), self.head_repository
        source.git.take(self.repository.git, base, "refs/upstream")
        message = f"Merge branch '{self.base_ref_name}' into {self.head_ref_name}"
        source.git.merge(self.head_ref_name, base, "merge", message)
        source.pushed()

    @locked
    def enqueue(self, by="maintainer", state="queued"):
        """It stays in the queue until `merge`, `eject`, a push or a close. `enqueued` lists each head."""
        self.merge_queue_entry = {"state": state.upper(), "enqueuer": by, "pull_request": self}
        self.merge_queue_entry |= {"id": f"MQE_{self.id}", "enqueued_at": self.github.now()}
        self.enqueued.append(self.head_ref_oid)
        self._record("AddedToMergeQueueEvent", by)

    @locked
    def eject(self, reason="failed_checks", by=_QUEUE_BOT):
        assert self.merge_queue_entry, f"{self.ref} is not in the merge queue"
        self.merge_queue_entry = None
        self._record("RemovedFromMergeQueueEvent", by, reason=reason, before_commit=self.head)

    @locked
    def merge(self, method="squash", delete_branch=False, *, by="maintainer", via="button", message=None):
        """Merge by "squash", "merge" or "rebase", past any rule, and return the base's new commit.

        If it is in the merge queue, this is the queue's merge, which leaves a removal event too.
        """
        assert self.state == "OPEN", f"{self.ref} is {self.state}"
        repo, message = self.repository, message or f"{self.title} (#{self.number})"
        sha = repo.git.merge(self.base_ref_name, self.head_ref_oid, method, message)
        if self.merge_queue_entry:
            by, via = self.merge_queue_entry["enqueuer"], "queue"
        self._leave_queue("merged")
        checks = {check.name: check.state for check in self.head.latest}
        self.merged_as = Merge(self.head_ref_oid, by, method, via, checks)
        self.merged_at, self.merge_commit = self.github.now(), repo.at(sha)
        self._become("MERGED")
        for issue in self._closes():
            issue.close()
        if delete_branch or (repo.delete_branch_on_merge and not self.is_cross_repository):
            self.head_repository.delete_branch(self.head_ref_name)
        repo.pushed()
        return sha

    @locked
    def close(self):
        self._leave_queue("manual")
        self._become("CLOSED")

    @locked
    def reopen(self):
        self._become("OPEN")
        self.follow_head()

    def _leave_queue(self, reason):
        if self.merge_queue_entry:
            self.eject(reason)

    def _closes(self):
        """The keywords link and close an issue only from a pull request into the default branch."""
        if self.base_ref_name == self.repository.default_branch:
            for name, number in dict.fromkeys(_CLOSES.findall(self.body)):
                repo = self.github.find(name) if name else self.repository
                if repo and isinstance(issue := repo.numbered.get(int(number)), Issue):
                    yield issue
