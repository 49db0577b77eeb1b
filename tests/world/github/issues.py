"""Issues, and what pull requests share with them."""

from tests.world.github.said import Comment, Said, locked


class Event:
    """An item of a timeline."""

    def __init__(self, subject, typename, actor, **details):
        self.repository = subject.repository
        self.typename = typename
        self.actor = actor
        self.created_at = subject.github.now()
        vars(self).update(details)
        subject.github.register(self, typename)


class Numbered(Said):
    """`labels` and `assignees` are lists of names."""

    def __init__(self, repo, number, title, body, author):
        super().__init__(repo, body, author)
        self.number = number or max([0, *repo.numbered, *repo.gone]) + 1
        assert self.number not in repo.numbered, f"{repo}#{number} exists"
        self.title = title
        self.state = "OPEN"
        self.closed_at = None
        self.comments = []
        self.labels = []
        self.assignees = []
        self.timeline = []

    @property
    def ref(self):
        return f"{self.repository}#{self.number}"

    @property
    def url(self):
        return f"{self.repository.url}/{self.url_part}/{self.number}"

    @property
    def closed(self):
        return self.state != "OPEN"

    def has_label(self, name):
        return name.lower() in map(str.lower, self.labels)

    @locked
    def comment(self, body, author="maintainer", minimized=False):
        self.comments.append(comment := Comment(self, body, author, minimized))
        self.touch()
        return comment

    @locked
    def label(self, name, by="maintainer"):
        if not self.has_label(name):
            self.labels.append(name)
            self._record("LabeledEvent", by, label={"name": name})

    @locked
    def unlabel(self, name, by="maintainer"):
        self.labels.remove(name)
        self._record("UnlabeledEvent", by, label={"name": name})

    @locked
    def retitle(self, title, by=None):
        """A new title is an event, not one of the content's edits."""
        self._record("RenamedTitleEvent", by or self.author, previous_title=self.title, current_title=title)
        self.title = title

    def _record(self, typename, actor, **details):
        self.timeline.append(Event(self, typename, actor, **details))
        self.touch()

    def _become(self, state):
        self.state = state
        self.touch()
        self.closed_at = self.updated_at if self.closed else None


class Issue(Numbered):
    """A change of `parent` or of `blocked_by`, a list of issues, leaves `updatedAt` as it is."""

    typename = "Issue"
    url_part = "issues"

    def __init__(self, repo, number, title, body, author):
        super().__init__(repo, number, title, body, author)
        self.state_reason = self.parent = None
        self.blocked_by = []
        self.sub_issues = []
        self.linked_pulls = []
        repo.numbered[self.number] = self

    @locked
    def set_parent(self, parent):
        if self.parent:
            self.parent.sub_issues.remove(self)
        if parent:
            parent.sub_issues.append(self)
        self.parent = parent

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
        self.repository.gone[self.number] = None

    @locked
    def transfer(self, repo):
        """Move it to another repository, and return what it is there: a new number and a new id."""
        self.delete()
        moved = self.repository.gone[self.number] = Issue(repo, None, self.title, self.body, self.author)
        return moved
