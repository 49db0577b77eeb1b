"""The values of GraphQL fields.

A field is answered by its entry in FIELDS, or else by the attribute or key of the same name in snake case. A
list is paged if the field is a connection. To add a type, give its class a `typename` and such attributes.
"""

import functools
import random
import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any

from graphql import get_named_type

from tests.world.github import checks, mutations, reviews
from tests.world.github.faults import NOT_ACCESSIBLE, Fault, error, not_found
from tests.world.github.wire import timestamp

PAGING = ("first", "last", "after", "before")
# The fake keeps these as logins.
_ACTORS = ("author", "actor", "editor", "enqueuer", "mergedBy", "owner")


@dataclass
class Context:
    github: Any
    cost: int
    node_count: int
    fault: Fault | None


def is_connection(field_type):
    return get_named_type(field_type).name.endswith("Connection")


def resolve_field(source, info, **args):
    if (fault := info.context.fault) and info.field_name == fault.field:
        raise fault.field_error()
    paging = {name: args.pop(name) for name in PAGING if name in args}
    name = _snake(info.field_name)
    if resolver := FIELDS.get(f"{info.parent_type}.{info.field_name}") or FIELDS.get(info.field_name):
        value = resolver(source, info.context, **{_snake(arg): value for arg, value in args.items()})
    elif isinstance(source, dict):
        value = source[name]
    else:
        value = getattr(source, name)
    if info.field_name in _ACTORS:
        return _actor(value)
    return _page(value, **paging) if is_connection(info.return_type) else value


def resolve_type(value, *_):
    return value["typename"] if isinstance(value, dict) else value.typename


@functools.cache
def _snake(name):
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def _page(items, first=None, last=None, after=None, before=None):
    start = _index(after) + 1 if after else 0
    end = _index(before) if before else len(items)
    if first is not None:
        end = min(end, start + first)
    if last is not None:
        start = max(start, end - last)
    edges = [{"node": items[i], "cursor": b64encode(b"cursor:%d" % i).decode()} for i in range(start, end)]
    info = {
        "has_previous_page": start > 0,
        "has_next_page": end < len(items),
        "start_cursor": edges[0]["cursor"] if edges else None,
        "end_cursor": edges[-1]["cursor"] if edges else None,
    }
    return {
        "all": items,
        "total_count": len(items),
        "nodes": items[start:end],
        "edges": edges,
        "page_info": info,
    }


def _index(cursor):
    try:
        return int(b64decode(cursor).removeprefix(b"cursor:"))
    except ValueError:
        raise error("INVALID_CURSOR_ARGUMENTS", f"`{cursor}` does not appear to be a valid cursor.") from None


def _actor(login):
    """GraphQL, unlike REST, leaves the suffix off a bot's login."""
    return login and {
        "typename": "Bot" if login.endswith("[bot]") else "User",
        "login": login.removesuffix("[bot]"),
    }


def _rate_limit(_, context, dry_run=False):
    if not context.github.limited:
        return None
    budget = context.github.budgets["graphql"]
    spent = {"cost": context.cost, "node_count": context.node_count, "reset_at": timestamp(budget.reset)}
    return spent | {"limit": budget.limit, "used": budget.used, "remaining": budget.remaining}


def _node(_, context, id):
    # An error that is returned, not raised, nulls just its own place in a list.
    return context.github.node(id) or not_found(id)


def _repository(_, context, owner, name, follow_renames=True):
    name = f"{owner}/{name}"
    repo = context.github.find(name)
    if repo and (follow_renames or str(repo).lower() == name.lower()):
        return repo
    raise error("NOT_FOUND", f"Could not resolve to a Repository with the name '{name}'.")


def _numbered(words, *typenames):
    def resolver(repo, _, number):
        if (item := repo.numbered.get(number)) and item.typename in typenames:
            return item
        raise error("NOT_FOUND", f"Could not resolve to {words} with the number of {number}.")

    return resolver


def _ref(repo, _, qualified_name):
    name = qualified_name.removeprefix("refs/heads/")
    sha = repo.sha(name) if repo.ready else None
    return sha and {"name": name, "target": repo.at(sha)}


def _listed(items, states=None, labels=None, order_by=None):
    """Any one of the labels is enough."""
    items = [
        item
        for item in items
        if (not states or item.state in states) and (not labels or any(map(item.has_label, labels)))
    ]
    if order_by:
        items.sort(key=lambda item: getattr(item, order_by["field"].lower()))
        return items[::-1] if order_by["direction"] == "DESC" else items
    return items


def _pull_requests(repo, _, head_ref_name=None, base_ref_name=None, **filters):
    """As on GitHub, `headRefName` also matches a branch of that name in anybody's fork."""
    pulls = [
        pull
        for pull in repo.pulls
        if head_ref_name in (None, pull.head_ref_name) and base_ref_name in (None, pull.base_ref_name)
    ]
    return _listed(pulls, **filters)


def _readable(nodes):
    return [node for node in nodes if node.github.node(node.id)]


def _closing_pulls(issue, _, include_closed_prs, **_defaults):
    return [pull for pull in _readable(issue.linked_pulls) if include_closed_prs or not pull.closed]


def _timeline(subject, _, item_types):
    """The fake keeps only the events of labels, titles and the merge queue, so the filter is a must."""
    return [event for event in subject.timeline if _snake(event.typename)[1:].upper() in item_types]


def _reviews(pull, _, states=None):
    return [review for review in reviews.shown(pull.reviews) if not states or review.state in states]


def _contexts(page, context):
    """A shuffle stays within its page, so that paging still finds each check once."""
    nodes, github = page["nodes"], context.github
    if github.shuffle:
        nodes = random.Random(len(github.calls)).sample(nodes, len(nodes))
    if github.token_kind == "fine_grained":
        return [error("FORBIDDEN", NOT_ACCESSIBLE) if n.typename == "CheckRun" else n for n in nodes]
    return nodes


def _is_required(check, context, pull_request_id=None, pull_request_number=None):
    pull = context.github.node(pull_request_id) or check.repository.numbered[pull_request_number]
    return check.name in pull.rule.required


def _viewer_permission(repo, context):
    return None if context.github.token_kind == "app" else repo.permission(context.github.login).upper()


# A key without a type stands for that field on every type.
FIELDS = {
    "Query.viewer": lambda _, context: _actor(context.github.login),
    "Query.rateLimit": _rate_limit,
    "Query.node": _node,
    "Query.nodes": lambda _, context, ids: [_node(None, context, id) for id in ids],
    "Query.repository": _repository,
    "Repository.isFork": lambda repo, _: repo.parent is not None,
    "Repository.viewerPermission": _viewer_permission,
    "Repository.ref": _ref,
    "Repository.defaultBranchRef": lambda repo, _: _ref(repo, None, repo.default_branch),
    "Repository.issue": _numbered("an Issue", "Issue"),
    "Repository.pullRequest": _numbered("a PullRequest", "PullRequest"),
    "Repository.issueOrPullRequest": _numbered("an issue or pull request", "Issue", "PullRequest"),
    "Repository.issues": lambda repo, _, **filters: _listed(repo.issues, **filters),
    "Repository.pullRequests": _pull_requests,
    "Repository.mergeCommitAllowed": lambda repo, _: "merge" in repo.merge_methods,
    "Repository.squashMergeAllowed": lambda repo, _: "squash" in repo.merge_methods,
    "Repository.rebaseMergeAllowed": lambda repo, _: "rebase" in repo.merge_methods,
    "labels": lambda subject, _, order_by: [{"name": name} for name in subject.labels],
    "assignees": lambda subject, _: [_actor(login) for login in subject.assignees],
    "timelineItems": _timeline,
    "Issue.parent": lambda issue, context: issue.parent and context.github.node(issue.parent.id),
    "Issue.subIssues": lambda issue, _: _readable(issue.sub_issues),
    "Issue.blockedBy": lambda issue, _, order_by: _readable(reversed(issue.blocked_by)),
    "Issue.closedByPullRequestsReferences": _closing_pulls,
    "PullRequest.headRepositoryOwner": lambda pull, _: _actor(pull.head_repository.owner),
    "PullRequest.headRef": lambda pull, _: _ref(pull.head_repository, None, pull.head_ref_name),
    "PullRequest.baseRef": lambda pull, _: _ref(pull.repository, None, pull.base_ref_name),
    "PullRequest.statusCheckRollup": lambda pull, _: pull.head.status_check_rollup,
    "PullRequest.isMergeQueueEnabled": lambda pull, _: pull.rule.queue,
    "PullRequest.isInMergeQueue": lambda pull, _: bool(pull.merge_queue_entry),
    "PullRequest.reviewDecision": lambda pull, _: pull.rule.review_decision(pull),
    "PullRequest.reviews": _reviews,
    "PullRequest.latestOpinionatedReviews": lambda pull, _, writers_only: reviews.opinions(
        pull, writers_only
    ),
    "PullRequest.reviewThreads": lambda pull, _: [t for t in pull.threads if reviews.shown(t.comments)],
    "PullRequestReviewThread.comments": lambda thread, _: reviews.shown(thread.comments),
    "StatusCheckRollupContextConnection.nodes": _contexts,
    "isRequired": _is_required,
    "checkRunCountsByState": lambda page, _: checks.counts(page["all"], checks.CheckRun),
    "statusContextCountsByState": lambda page, _: checks.counts(page["all"], checks.Status),
    **mutations.FIELDS,
}
