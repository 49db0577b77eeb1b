"""Words with an author. Here as in every node, an attribute answers the GraphQL field of the same name."""

import functools


def locked(method):
    """No API call sees half of what the method does."""

    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self.github.lock:
            return method(self, *args, **kwargs)

    return wrapper


class Said:
    """The schema's `Comment` interface."""

    def __init__(self, repo, body, author):
        self.github = repo.github
        self.repository = repo
        self.body = body
        self.author = author
        self.created_at = self.updated_at = self.github.now()
        self.last_edited_at = self.editor = None
        self.user_content_edits = []
        self.github.register(self, self.typename)

    @property
    def author_association(self):
        return self.repository.association(self.author)

    @property
    def viewer_did_author(self):
        return self.author == self.github.login

    def touch(self):
        self.updated_at = self.github.now()

    @locked
    def edit(self, body, by=None):
        """Edits are listed newest first, and the first edit also lists the creation."""
        edits = self.user_content_edits
        if not edits:
            edits.append({"edited_at": self.created_at, "editor": self.author, "diff": self.body})
        self.touch()
        self.body, self.editor, self.last_edited_at = body, by or self.author, self.updated_at
        edits.insert(0, {"edited_at": self.updated_at, "editor": self.editor, "diff": body})


class Comment(Said):
    typename = "IssueComment"
    anchor = "issuecomment-"

    def __init__(self, subject, body, author, minimized=False):
        super().__init__(subject.repository, body, author)
        self.url = f"{subject.url}#{self.anchor}{self.database_id}"
        self.is_minimized = minimized
