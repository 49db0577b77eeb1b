"""A repository, and what a test can do to it."""

import re
from collections import defaultdict

from tests.world.github.bare import Bare
from tests.world.github.checks import Commit
from tests.world.github.issues import Issue
from tests.world.github.protection import Protection
from tests.world.github.pulls import Pull
from tests.world.github.said import locked

_TEMPLATE = re.compile(r"(\.github/|docs/)?pull_request_template(/[^/]+)?\.(md|txt)", re.I)


class Repo:
    """`collaborators` maps a login to read, triage, write, maintain or admin.

    `associations` overrides a login's `authorAssociation`: a private member shows as NONE, say. With
    `slow_forks`, a new fork has no git repository until a test sets its `ready`.

    Two callbacks can play CI, within the call that sets them off: `on_push(pull)` when a pull request opens
    or gets a new head, and `on_rerun(jobs)` with the queued check runs of a re-run. `reruns` lists those too.
    """

    typename = "Repository"

    def __init__(self, github, name, default_branch, private):
        self.github = github
        self.default_branch = default_branch
        self.is_private = private
        self.is_archived = False
        self.drafts_allowed = True
        self.slow_forks = False
        self.ready = True
        self.parent = None
        self.forks = []
        self.collaborators = {"maintainer": "admin"}
        self.associations = {}
        self.numbered = {}
        self.gone = {}
        self.teams = []
        self.merge_methods = ["merge", "squash", "rebase"]
        self.delete_branch_on_merge = False
        self.rules = defaultdict(Protection)
        self.runs = {}
        self.check_runs = {}
        self.reruns = []
        self.on_push = self.on_rerun = None
        self._commits = {}
        self._comparisons = defaultdict(dict)
        self._templates = {None: []}
        github.register(self, "R")
        self.git = Bare(github.root / self.id, default_branch)
        self.rename(name)

    def __str__(self):
        return self.name_with_owner

    @property
    def url(self):
        return f"{self.github.url}/{self}"

    @property
    def git_url(self):
        return f"{self.url}.git"

    @property
    def pulls(self):
        return [item for item in list(self.numbered.values()) if isinstance(item, Pull)]

    @property
    def issues(self):
        return [item for item in list(self.numbered.values()) if isinstance(item, Issue)]

    @property
    def pull_request_templates(self):
        if (sha := self.sha()) not in self._templates:
            paths = filter(
                _TEMPLATE.fullmatch, self.git.text("ls-tree", "-rz", "--name-only", sha).split("\0")
            )
            self._templates[sha] = [{"filename": p.split("/")[-1], "body": self.read(sha, p)} for p in paths]
        return self._templates[sha]

    @property
    def visible(self):
        return self.permission(self.github.login) is not None

    def permission(self, login):
        return self.collaborators.get(login, None if self.is_private else "read")

    def can_push(self, login):
        return self.permission(login) in ("write", "maintain", "admin")

    def association(self, login):
        usual = "OWNER" if login == self.owner else "COLLABORATOR" if login in self.collaborators else "NONE"
        return self.associations.get(login, usual)

    @locked
    def rename(self, name):
        """Rename or transfer it. The old name goes on leading here."""
        self.name_with_owner = name
        self.owner, self.name = name.split("/")
        self.github.repos[name.lower()] = self

    @locked
    def issue(
        self,
        number=None,
        title="Fix the thing",
        body="",
        author="maintainer",
        *,
        labels=(),
        assignees=(),
        parent=None,
        blocked_by=(),
    ):
        """An author named like `helper[bot]` is a bot, and None is a deleted account."""
        issue = Issue(self, number, title, body, author)
        for name in labels:
            issue.label(name)
        issue.assignees += assignees
        issue.blocked_by += blocked_by
        issue.set_parent(parent)
        return issue

    @locked
    def open_pull(self, head, title="A change", body="", *, base=None, author="maintainer", **options):
        """Open a pull request from a branch. `options` are `draft`, and `head_repo` for a fork's branch."""
        return Pull(self, title, body, author, head, base or self.default_branch, **options)

    def protect(self, branch=None, *, required=(), **options):
        """Replace a branch's rule. The options are Protection's."""
        self.rules[branch or self.default_branch] = Protection(list(required), **options)

    @locked
    def at(self, sha):
        """The commit, with its checks."""
        if sha not in self._commits:
            self._commits[sha] = Commit(self, sha)
        return self._commits[sha]

    @locked
    def check(self, branch, name, state="success", **options):
        """Report a check run on a branch's newest commit. The options are those of Commit.check."""
        return self.at(self.sha(branch)).check(name, state, **options)

    @locked
    def status(self, branch, context, state="success", **options):
        return self.at(self.sha(branch)).set_status(context, state, **options)

    @locked
    def compare(self, pull):
        """When the base moves, all of its pull requests are compared in one go."""
        known = self._comparisons[base := self.sha(pull.base_ref_name)]
        if pull.head_ref_oid not in known:
            peers = [p for p in self.pulls if not p.closed and p.base_ref_name == pull.base_ref_name]
            known |= self.git.compare(base, {p.head_ref_oid for p in (pull, *peers)} - known.keys())
        return known[pull.head_ref_oid]

    def fork_of(self, login):
        return next((fork for fork in self.forks if fork.owner.lower() == login.lower()), None)

    @locked
    def fork(self, login):
        if fork := self.fork_of(login):
            return fork
        name = f"{login}/{self.name}"
        while name.lower() in self.github.repos:
            name += "-1"
        fork = Repo(self.github, name, self.default_branch, self.is_private)
        fork.parent, fork.ready, fork.collaborators = self, not self.slow_forks, {login: "admin"}
        fork.git.fetch(self.git, "refs/heads/*:refs/heads/*")
        fork.git.lfs = self.git.lfs
        self.forks.append(fork)
        return fork

    @locked
    def commit(self, branch, files, message="Change files", author="maintainer"):
        """A person's push; a new branch starts at the default one. Returns the commit's SHA.

        A file's content is text or bytes (executable if it starts with `#!`), None to delete it, or another
        repository, for a submodule at its newest commit.
        """
        files = {path: item.git if isinstance(item, Repo) else item for path, item in files.items()}
        self.git.commit(branch, self.sha(branch) or self.sha(), files, message, author)
        self.pushed()
        return self.sha(branch)

    @locked
    def delete_branch(self, branch):
        self.git.run("update-ref", "-d", f"refs/heads/{branch}")
        self.pushed()

    @locked
    def pushed(self):
        for pull in self.pulls + (self.parent.pulls if self.parent else []):
            if pull.state == "OPEN" and pull.head_repository is self:
                pull.follow_head()

    def reject_pushes(self, words):
        """Refuse every push with these words, until called with None."""
        self.git.reject_pushes(words)

    def lfs_pointer(self, content):
        """Store an LFS object, and return the text to commit in its place."""
        oid = self.git.lfs_store(content)
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"

    def sha(self, branch=None):
        """The branch's commit, or None if there is no such branch."""
        return self.git.tip(branch or self.default_branch)

    def branches(self):
        return self.git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()

    def read(self, revision, path):
        """A file's text, or None if it is not there."""
        blob = self.git.resolve(f"{revision}:{path}")
        return blob and self.git.run("cat-file", "blob", blob).decode()

    def log(self, revisions):
        """The subjects of the commits of a branch or a range, newest first."""
        return self.git.text("log", "--format=%s", revisions, "--").splitlines()
