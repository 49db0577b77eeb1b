"""Reviews and their threads. What is still pending shows only to its author."""

from tests.world.github.said import Comment, locked

_VERDICTS = ("APPROVED", "CHANGES_REQUESTED", "COMMENTED")


class Review(Comment):
    typename = "PullRequestReview"
    anchor = "pullrequestreview-"

    def __init__(self, pull, body, author):
        super().__init__(pull, body, author)
        self.pull_request = pull
        self.commit = pull.head
        self.state = "PENDING"
        self.submitted_at = None
        self.comments = []
        pull.reviews.append(self)

    @property
    def pending(self):
        return self.state == "PENDING"

    @property
    def author_can_push_to_repository(self):
        return self.repository.can_push(self.author)

    @locked
    def submit(self, state="commented"):
        pull = self.pull_request
        self.state, self.submitted_at = state.upper(), self.github.now()
        assert self.state in _VERDICTS, f"{state} is not one of {_VERDICTS}"
        pull.reviewers[:] = [login for login in pull.reviewers if login != self.author]
        pull.touch()

    @locked
    def dismiss(self):
        self.state = "DISMISSED"
        self.pull_request.touch()


class ReviewComment(Comment):
    typename = "PullRequestReviewComment"
    anchor = "discussion_r"

    def __init__(self, thread, review, body):
        super().__init__(thread.pull_request, body, review.author)
        self.pull_request_review = review
        self.path = thread.path
        thread.comments.append(self)
        review.comments.append(self)

    @property
    def pending(self):
        return self.pull_request_review.pending

    @property
    def state(self):
        return "PENDING" if self.pending else "SUBMITTED"


class Thread:
    """It is outdated once a push changes its line. With no line, it is about the whole file."""

    typename = "PullRequestReviewThread"

    def __init__(self, review, path, line, body):
        self.github = review.github
        self.repository = review.repository
        self.pull_request = review.pull_request
        self.path = path
        self.original_line = line
        self.is_resolved = self.is_outdated = False
        self.comments = []
        self._original_text = self._text()
        self.github.register(self, self.typename)
        ReviewComment(self, review, body)
        self.pull_request.threads.append(self)

    @property
    def line(self):
        return None if self.is_outdated else self.original_line

    @locked
    def reply(self, body, author="maintainer"):
        """A reply makes a review with no body, or disappears into the one that its author has pending."""
        pull = self.pull_request
        pending = next(
            (review for review in pull.reviews if review.pending and review.author == author), None
        )
        return ReviewComment(self, pending or pull.review("commented", author=author), body)

    def resolve(self, resolved=True):
        """Nothing on the pull request itself shows this, not even `updatedAt`."""
        self.is_resolved = resolved

    def follow_head(self):
        self.is_outdated |= self._text() != self._original_text

    def _text(self):
        lines = (self.repository.read(self.pull_request.head_ref_oid, self.path) or "").splitlines()
        return self.original_line and lines[self.original_line - 1 : self.original_line]


def shown(words):
    return [said for said in words if said.viewer_did_author or not said.pending]


def opinions(pull, writers_only):
    """Each person's approval or change request that stands. A later plain comment withdraws neither."""
    latest = {
        review.author: review for review in pull.reviews if review.state not in ("PENDING", "COMMENTED")
    }
    return [
        review
        for review in latest.values()
        if review.state != "DISMISSED" and (review.author_can_push_to_repository or not writers_only)
    ]
