"""The values of GraphQL fields.

A field is answered by its entry in FIELDS, or else by the attribute or key of the same name in snake case. A
list is paged if the field is a connection. To add a type, give its class a `typename` and such attributes.
"""

import functools
import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any

from graphql import GraphQLError, get_named_type

from tests.world.github import checks
from tests.world.github.issues import timestamp

PAGING = ("first", "last", "after", "before")


@dataclass
class Context:
    github: Any
    cost: int
    node_count: int
    broken_field: str | None


def error(type, message):
    """An error with the `type` that GitHub puts beside `message` and `path`."""
    return GraphQLError(message, extensions={"type": type})


def is_connection(field_type):
    return get_named_type(field_type).name.endswith("Connection")


def resolve_field(source, info, **args):
    if info.field_name == info.context.broken_field:
        raise error("FORBIDDEN", "Resource not accessible by personal access token")
    paging = {name: args.pop(name) for name in PAGING if name in args}
    name = _snake(info.field_name)
    if resolver := FIELDS.get(f"{info.parent_type}.{info.field_name}") or FIELDS.get(info.field_name):
        value = resolver(source, info.context, **{_snake(arg): value for arg, value in args.items()})
    elif isinstance(source, dict):
        value = source[name]
    else:
        value = getattr(source, name)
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
    budget = context.github.budgets["graphql"]
    spent = {"cost": context.cost, "node_count": context.node_count, "reset_at": timestamp(budget.reset)}
    return spent | {"limit": budget.limit, "used": budget.used, "remaining": budget.remaining}


def _node(_, context, id):
    # An error that is returned, not raised, nulls just its own place in a list.
    node = context.github.nodes.get(id)
    if node and getattr(getattr(node, "repository", node), "visible", True):
        return node
    return error("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")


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
    return sha and {"name": name, "target": {"typename": "Commit", "oid": sha}}


def _pull_requests(repo, _, head_ref_name=None, base_ref_name=None, states=None, order_by=None):
    """As on GitHub, `headRefName` also matches a branch of that name in anybody's fork."""
    pulls = [
        pull
        for pull in repo.pulls
        if head_ref_name in (None, pull.head_ref_name)
        and base_ref_name in (None, pull.base_ref_name)
        and (not states or pull.state in states)
    ]
    if order_by:
        pulls.sort(key=lambda pull: getattr(pull, order_by["field"].lower()))
        return pulls[::-1] if order_by["direction"] == "DESC" else pulls
    return pulls


# A key without a type stands for that field on every type.
FIELDS = {
    "author": lambda said, _: _actor(said.author),
    "Query.viewer": lambda _, context: _actor(context.github.login),
    "Query.rateLimit": _rate_limit,
    "Query.node": _node,
    "Query.nodes": lambda _, context, ids: [_node(None, context, id) for id in ids],
    "Query.repository": _repository,
    "Repository.owner": lambda repo, _: _actor(repo.owner),
    "Repository.isFork": lambda repo, _: repo.parent is not None,
    "Repository.viewerPermission": lambda repo, context: repo.permission(context.github.login).upper(),
    "Repository.ref": _ref,
    "Repository.defaultBranchRef": lambda repo, _: _ref(repo, None, repo.default_branch),
    "Repository.issue": _numbered("an Issue", "Issue"),
    "Repository.pullRequest": _numbered("a PullRequest", "PullRequest"),
    "Repository.issueOrPullRequest": _numbered("an issue or pull request", "Issue", "PullRequest"),
    "Repository.pullRequests": _pull_requests,
    "PullRequest.headRepositoryOwner": lambda pull, _: _actor(pull.head_repository.owner),
    "PullRequest.statusCheckRollup": lambda pull, _: checks.rollup(pull),
    "checkRunCountsByState": lambda page, _: checks.counts(page["all"], checks.CheckRun),
    "statusContextCountsByState": lambda page, _: checks.counts(page["all"], checks.Status),
}
