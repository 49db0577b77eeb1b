"""The REST API. To add an endpoint, write its function and list it in ROUTES."""

import hashlib
import re

from tests.world.github import actions
from tests.world.github.wire import Refusal, Response, found

MAX_TITLE = 256
MAX_BODY = 65536


def answer(github, call):
    response = _route(github, call)
    if call.method == "GET" and response.status == 200:
        etag = response.headers["etag"] = f'"{hashlib.sha256(response.body).hexdigest()}"'
        if call.headers.get("if-none-match") == etag:
            github.budgets["rest"].charge(call, 0)
            return Response(304, headers={"etag": etag})
    return response


def _route(github, call):
    if (call.method, call.path) == ("GET", "/rate_limit"):
        classic = github.token_kind == "classic"
        return Response(200, {}, {"x-oauth-scopes": ", ".join(github.scopes)} if classic else {})
    parts = found(re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(/.*)?", call.path))
    name, database_id, rest = parts.groups("")
    known = {str(repo.database_id): str(repo) for repo in github.repos.values()}
    repo = found(github.find(name or known.get(database_id, "")))
    if name and name.lower() != str(repo).lower():
        root = github.enterprise_url if call.target.startswith("/api/") else github.url
        location = {"location": f"{root}/repositories/{repo.database_id}{rest}"}
        raise Refusal(301 if call.method == "GET" else 307, "Moved Permanently", headers=location)
    for pattern, endpoint in ROUTES.items():
        if route := re.fullmatch(pattern, f"{call.method} {rest}"):
            return endpoint(repo, call.params if call.method == "GET" else call.json, *route.groups())
    raise Refusal(404, "Not Found")


def _permission(repo, _, login):
    if not repo.can_push(repo.github.login):
        raise Refusal(403, "Must have push access to view collaborator permission.")
    role = repo.permission(login) or "none"
    permission = {"maintain": "write", "triage": "read"}.get(role, role)
    return Response(200, {"permission": permission, "role_name": role, "user": {"login": login}})


def _fork(repo, _):
    return Response(202, _repo_json(repo.fork(repo.github.login)))


def _open_pull(repo, body):
    _check_writable(repo)
    login, title, text = repo.github.login, body.get("title"), body.get("body") or ""
    if not title:
        raise _invalid("PullRequest", field="title", code="missing_field")
    _check_length("PullRequest", "title", title, MAX_TITLE)
    _check_length("PullRequest", "body", text, MAX_BODY)
    owner, _, head = body.get("head", "").rpartition(":")
    source = repo if owner.lower() in ("", repo.owner.lower()) else repo.fork_of(owner)
    if not (source and source.ready and head and (sha := source.sha(head))):
        raise _invalid("PullRequest", field="head", code="invalid")
    if not (base := body.get("base")) or not repo.sha(base):
        raise _invalid("PullRequest", field="base", code="invalid")
    if not source.can_push(login):
        raise _invalid("PullRequest", message="must be a collaborator")
    open_pulls = [pull for pull in repo.pulls if pull.state == "OPEN"]
    if (source, head, base) in [(p.head_repository, p.head_ref_name, p.base_ref_name) for p in open_pulls]:
        raise _invalid("PullRequest", message=f"A pull request already exists for {source.owner}:{head}.")
    if sha in repo.git.text("rev-list", f"refs/heads/{base}"):
        raise _invalid("PullRequest", message=f"No commits between {base} and {head}")
    if (draft := bool(body.get("draft"))) and not repo.drafts_allowed:
        raise _invalid("PullRequest", message="Draft pull requests are not supported in this repository.")
    pull = repo.open_pull(head, title, text, base=base, author=login, head_repo=source, draft=draft)
    return Response(201, _pull_json(pull))


def _subject(repo, number):
    if int(number) in repo.gone and not repo.gone[int(number)]:
        raise Refusal(410, "This issue was deleted")
    return found(repo.numbered.get(int(number)))


def _issue(repo, _, number):
    if (moved := repo.gone.get(int(number))) and moved.repository.visible:
        location = f"{repo.github.url}/repos/{moved.repository}/issues/{moved.number}"
        raise Refusal(301, "Moved Permanently", headers={"location": location})
    subject = _subject(repo, number)
    pull = {"pull_request": {"html_url": subject.url}} if subject.typename == "PullRequest" else {}
    return Response(200, _numbered_json(subject) | pull)


def _label(repo, body, number):
    subject = _subject(repo, number)
    _check_triage(repo)
    if not body.get("labels"):
        raise _invalid("Label", field="labels", code="missing_field")
    for name in body["labels"]:
        subject.label(name, by=repo.github.login)
    return Response(200, [{"name": name} for name in subject.labels])


def _request_reviewers(repo, body, number):
    """One bad name refuses them all."""
    pull = _subject(repo, number)
    found(pull.typename == "PullRequest")
    _check_triage(repo)
    people, teams = body.get("reviewers", []), body.get("team_reviewers", [])
    if pull.author.lower() in map(str.lower, people):
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if set(people) - {*repo.collaborators} or set(teams) - {*repo.teams}:
        raise Refusal(
            422,
            "Reviews may only be requested from collaborators. One or more of the users or teams you "
            f"specified is not a collaborator of the {repo} repository.",
        )
    pull.reviewers += [login for login in people if login not in pull.reviewers]
    pull.team_reviewers += [team for team in teams if team not in pull.team_reviewers]
    pull.touch()
    return Response(201, _pull_json(pull))


def _comment(repo, body, number):
    subject = _subject(repo, number)
    _check_writable(repo)
    if not (text := body.get("body", "")).strip():
        raise _invalid("IssueComment", field="body", code="missing_field")
    _check_length("IssueComment", "body", text, MAX_BODY)
    return Response(201, _said_json(subject.comment(text, author=repo.github.login)))


ROUTES = {
    r"GET ": lambda repo, _: Response(200, _repo_json(repo)),
    r"GET /collaborators/([^/]+)/permission": _permission,
    r"POST /forks": _fork,
    r"POST /pulls": _open_pull,
    r"POST /issues/(\d+)/comments": _comment,
    r"GET /issues/(\d+)": _issue,
    r"POST /issues/(\d+)/labels": _label,
    r"POST /pulls/(\d+)/requested_reviewers": _request_reviewers,
    **actions.ROUTES,
}


def _invalid(resource, code="custom", **details):
    return Refusal(422, "Validation Failed", [{"resource": resource, "code": code, **details}])


def _check_length(resource, field, text, limit):
    if len(text) > limit:
        raise _invalid(resource, field=field, message=f"{field} is too long (maximum is {limit} characters)")


def _check_writable(repo):
    if repo.is_archived:
        raise Refusal(403, "Repository was archived so is read-only.")


def _check_triage(repo):
    _check_writable(repo)
    if repo.permission(repo.github.login) == "read":
        raise Refusal(403, "Must have admin rights to Repository.")


def _node_json(node):
    return {"id": node.database_id, "node_id": node.id, "html_url": node.url}


def _repo_json(repo):
    return _node_json(repo) | {
        "name": repo.name,
        "full_name": str(repo),
        "owner": {"login": repo.owner},
        "private": repo.is_private,
        "fork": repo.parent is not None,
        "clone_url": repo.git_url,
        "default_branch": repo.default_branch,
        "permissions": {"push": repo.can_push(repo.github.login)},
    }


def _said_json(said):
    return _node_json(said) | {
        "body": said.body,
        "user": {"login": said.author},
        "created_at": said.created_at,
    }


def _numbered_json(item):
    state = "closed" if item.closed else "open"
    return _said_json(item) | {"number": item.number, "title": item.title, "state": state}


def _pull_json(pull):
    return _numbered_json(pull) | {
        "draft": pull.is_draft,
        "merged": pull.merged,
        "head": {
            "ref": pull.head_ref_name,
            "sha": pull.head_ref_oid,
            "repo": _repo_json(pull.head_repository),
        },
        "base": {"ref": pull.base_ref_name, "repo": _repo_json(pull.repository)},
    }
