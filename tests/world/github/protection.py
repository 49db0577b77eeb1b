"""A branch's protection rule, and what it says of a pull request."""

from dataclasses import dataclass, field

from tests.world.github.checks import FAILED, PASSED
from tests.world.github.reviews import opinions


@dataclass
class Protection:
    """`required` names checks and statuses, `reviews` counts approvals, `resolved` is about threads."""

    required: list[str] = field(default_factory=list)
    reviews: int = 0
    strict: bool = False
    queue: bool = False
    resolved: bool = False

    def review_decision(self, pull):
        """Where no review is required there is no decision, even with a change request."""
        if not self.reviews:
            return None
        states = [review.state for review in opinions(pull, writers_only=True)]
        if "CHANGES_REQUESTED" in states:
            return "CHANGES_REQUESTED"
        return "APPROVED" if len(states) >= self.reviews else "REVIEW_REQUIRED"

    def finds_stale(self, pull):
        return self.strict and not self.queue and pull.behind

    def objection(self, pull):
        """GitHub's words for why the rule blocks the merge, or None."""
        for name in self.required:
            # A check and a status that share the name must both pass.
            states = {check.state for check in pull.head.latest if check.name == name}
            if not states or self.finds_stale(pull):
                return f'Required status check "{name}" is expected.'
            if not states <= {*PASSED}:
                return (
                    f'Required status check "{name}" is {"failing" if states & {*FAILED} else "in progress"}.'
                )
        if self.finds_stale(pull):
            return "Head branch is out of date. Review and try the merge again."
        if (decision := self.review_decision(pull)) == "CHANGES_REQUESTED":
            return "1 review requesting changes by reviewers with write access."
        if decision == "REVIEW_REQUIRED":
            return f"At least {self.reviews} approving review is required by reviewers with write access."
        if self.resolved and not all(thread.is_resolved for thread in pull.threads):
            return "All comments must be resolved."
        return None
