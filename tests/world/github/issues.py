"""Issues, pull requests and their comments. An attribute answers the GraphQL field of the same name."""

import functools
import re
from datetime import UTC, datetime

from tests.world.github.checks import CheckRun, Status

_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#(\d+)\b", re.I)


def timestamp(seconds=None):
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def locked(method):
    """No API call sees half of what the method does."""

    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self.github.lock:
            return method(self, *args, **kwargs)

    return wrapper


class Said:
    """Words with an author: the schema's `Comment` interface."""

    def __init__(self, repo, body, author):
        self.github = repo.github
        self.repository = repo
        self.body = body
        self.author = author
        self.created_at = self.updated_at = timestamp()
        self.last_edited_at = None
        self.github.register(self, self.typename)

    @property
    def author_association(self):
        return self.repository.association(self.author)

    @property
    def viewer_did_author(self):
        return self.author == self.github.login

    @locked
    def edit(self, body):
        self.body = body
        self.last_edited_at = self.updated_at = timestamp()


class Comment(Said):
    typename = "IssueComment"

    def __init__(self, subject, body, author, minimized):
        super().__init__(subject.repository, body, author)
        self.url = f"{subject.url}#issuecomment-{self.database_id}"
        self.is_minimized = minimized


class Numbered(Said):
    """What issues and pull requests share, their numbers included."""

    def __init__(self, repo, number, title, body, author):
        super().__init__(repo, body, author)
        self.number = number or max(repo.numbered, default=0) + 1
        assert self.number not in repo.numbered, f"{repo}#{number} exists"
        self.title = title
        self.state = "OPEN"
        self.comments = []

    @property
    def ref(self):
        return f"{self.repository}#{self.number}"

    @property
    def url(self):
        return f"{self.repository.url}/{self.url_part}/{self.number}"

    @locked
    def comment(self, body, author="maintainer", minimized=False):
        self.comments.append(comment := Comment(self, body, author, minimized))
        self.updated_at = timestamp()
        return comment

    def _become(self, state):
        self.state = state
        self.updated_at = timestamp()


class Issue(Numbered):
    typename = "Issue"
    url_part = "issues"

    def __init__(self, repo, number, title, body, author):
        super().__init__(repo, number, title, body, author)
        self.state_reason = None
        repo.numbered[self.number] = self

    @locked
    def close(self, reason="completed"):
        self.state_reason = reason.upper()
        self._become("CLOSED")

    @locked
    def reopen(self):
        self.state_reason = "REOPENED"
        self._become("OPEN")

    @locked
    def delete(self):
        del self.repository.numbered[self.number], self.github.nodes[self.id]


class Pull(Numbered):
    typename = "PullRequest"
    url_part = "pull"

    def __init__(self, repo, title, body, author, head, base, head_repo=None, draft=False):
        super().__init__(repo, None, title, body, author)
        self.head_repository = head_repo or repo
        self.is_cross_repository = self.head_repository is not repo
        self.head_ref_name = head
        self.base_ref_name = base
        self.is_draft = draft
        self.head_ref_oid = self.merged_at = self.merge_commit = None
        self.follow_head()
        assert self.head_ref_oid, f"{self.head_repository} has no branch {head}"
        repo.numbered[self.number] = self

    @property
    def merged(self):
        return self.state == "MERGED"

    @property
    def total_comments_count(self):
        return len(self.comments)

    @property
    def checks(self):
        """The check runs and statuses of the head commit. A push starts with none."""
        return self.repository.checks.setdefault(self.head_ref_oid, [])

    def follow_head(self):
        sha = self.head_repository.sha(self.head_ref_name)
        if sha is None:
            self._become("CLOSED")
        elif sha != self.head_ref_oid:
            self.repository.git.fetch(self.head_repository.git, f"+{sha}:refs/pull/{self.number}/head")
            self.head_ref_oid = sha
            self.updated_at = timestamp()

    @locked
    def check(self, name, state="success", *, workflow="CI", event="pull_request", required=False):
        """Report a check run's status ("queued", "in_progress") or its conclusion ("success", "failure").

        An unfinished run of that name moves on. A finished one stays in the rollup, superseded by a new run.
        """
        key = (name, workflow, event)
        run = next((c for c in self.checks if c.key == key and not c.conclusion), None)
        if run is None:
            # GitHub lists runs in no set order, so the newest must not be the last.
            self.checks.insert(0, run := CheckRun(self.repository, key, required))
        run.report(state.upper(), timestamp())
        return run

    @locked
    def status(self, context, state="success", *, required=False):
        """Set a commit status: "pending", "success", "failure", "error" or "expected"."""
        status = Status(self.repository, context, state.upper(), required, timestamp())
        self.checks[:] = [*(c for c in self.checks if c.key != status.key), status]
        return status

    @locked
    def merge(self, method="squash", delete_branch=False):
        """Merge by "squash", "merge" or "rebase", and return the base's new commit."""
        assert self.state == "OPEN", f"{self.ref} is {self.state}"
        repo = self.repository
        sha = repo.git.merge(self.base_ref_name, self.head_ref_oid, method, f"{self.title} (#{self.number})")
        self.merged_at, self.merge_commit = timestamp(), {"oid": sha}
        self._become("MERGED")
        if self.base_ref_name == repo.default_branch:
            self._close_issues()
        if delete_branch:
            self.head_repository.delete_branch(self.head_ref_name)
        return sha

    @locked
    def close(self):
        self._become("CLOSED")

    @locked
    def reopen(self):
        self._become("OPEN")
        self.follow_head()

    def _close_issues(self):
        for name, number in _CLOSES.findall(self.body):
            repo = self.github.find(name) if name else self.repository
            if repo and isinstance(issue := repo.numbered.get(int(number)), Issue):
                issue.close()
