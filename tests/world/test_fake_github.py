"""The fake is as strict as GitHub, and its git is real."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.world.github import GitHub

ISSUE = """query($number: Int!, $after: String) { repository(owner: "ACME", name: "Api") {
  nameWithOwner viewerPermission defaultBranchRef { name target { oid } }
  issueOrPullRequest(number: $number) { __typename ... on Issue {
    state authorAssociation author { __typename login }
    comments(first: 2, after: $after) {
      pageInfo { hasNextPage endCursor } nodes { author { __typename login } }
} } } } }"""
PULLS = """query($ids: [ID!]!) { rateLimit { cost remaining } nodes(ids: $ids) { ... on PullRequest {
  state headRefOid comments(last: 1) { totalCount }
  statusCheckRollup { state contexts(first: 100) {
    checkRunCountsByState { state count } statusContextCountsByState { state count }
    nodes { ... on CheckRun { databaseId conclusion } ... on StatusContext { context } }
} } } } }"""
VIEWER = "{ viewer { login } }"


@pytest.fixture
def api(github):
    with connect(github) as client:
        yield client


@pytest.fixture
def repo(github):
    return github.repo("acme/api")


def connect(github):
    headers = {"authorization": f"Bearer {github.token}"}
    return httpx2.Client(base_url=github.url, headers=headers, trust_env=False, verify=False, timeout=60)


def query(api, text, **variables):
    return api.post("/graphql", json={"query": text, "variables": variables}).json()


def open_pull(api, head, **more):
    return api.post("/repos/acme/api/pulls", json={"title": "Fix", "head": head, "base": "main", **more})


def pull_of(repo, body=""):
    repo.commit("fix", {"a.txt": "a"}, "Add a")
    repo.commit("fix", {"b.txt": "b"}, "Add b")
    return repo.open_pull("fix", "Fix it", body)


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        ("nameWithOwnr", "Cannot query field 'nameWithOwnr'"),
        ("pullRequests(first: 1, states: [SHUT]) { totalCount }", "SHUT"),
        ("pullRequests { nodes { id } }", "must provide a `first` or `last`"),
        ("pullRequests(first: 101) { nodes { id } }", "101 records"),
        ("pullRequests(first: 1, last: 1) { nodes { id } }", "both `first` and `last`"),
        (
            "issues(first: 100) { nodes { comments(first: 100) { nodes { "
            "reactions(first: 100) { nodes { id } } } } } }",
            "exceeds the maximum limit of 500,000",
        ),
        (
            "pullRequest(number: 1) { statusCheckRollup { contexts(first: 1) { "
            "nodes { ... on CheckRun { isRequired } } } } }",
            "pull request number is required",
        ),
    ],
)
def test_refuses_a_query_that_github_would(api, repo, selection, words):
    answer = query(api, f'{{ repository(owner: "acme", name: "api") {{ {selection} }} }}')
    assert "data" not in answer
    assert words in answer["errors"][0]["message"]


def test_a_field_that_the_fake_lacks_fails_the_test():
    with (
        pytest.raises(AssertionError, match=r"cannot answer.*bio"),
        GitHub() as github,
        connect(github) as api,
    ):
        query(api, "{ viewer { bio } }")


@pytest.mark.parametrize("path", ["/graphql", "/repos/acme/api/forks", "/acme/api.git/git-upload-pack"])
@pytest.mark.parametrize("header", ["", "Bearer wrong"])
def test_needs_the_token(api, repo, path, header):
    assert api.post(path, json={"query": VIEWER}, headers={"authorization": header}).status_code == 401


def test_answers_in_the_enterprise_style_too(api, repo):
    assert api.post("/api/graphql", json={"query": VIEWER}).json() == {
        "data": {"viewer": {"login": "operator"}}
    }
    assert api.get("/api/v3/repos/acme/api/collaborators/outsider/permission").json()["permission"] == "read"


def test_pages_an_issues_comments(api, repo):
    issue = repo.issue(7, author="outsider")
    for author in ("maintainer", None, "linter[bot]"):
        issue.comment(f"By {author}", author)
    found = query(api, ISSUE, number=7)["data"]["repository"]
    assert found["defaultBranchRef"] == {"name": "main", "target": {"oid": repo.sha()}}
    assert found["issueOrPullRequest"]["authorAssociation"] == "NONE"
    page = found["issueOrPullRequest"]["comments"]
    assert [node["author"] for node in page["nodes"]] == [{"__typename": "User", "login": "maintainer"}, None]
    found = query(api, ISSUE, number=7, after=page["pageInfo"]["endCursor"])["data"]["repository"]
    page = found["issueOrPullRequest"]["comments"]
    assert [node["author"] for node in page["nodes"]] == [{"__typename": "Bot", "login": "linter"}]
    assert not page["pageInfo"]["hasNextPage"]


def test_follows_a_rename(api, repo):
    issue = repo.issue()
    repo.rename("acme/core")
    assert query(api, ISSUE, number=1)["data"]["repository"]["nameWithOwner"] == "acme/core"
    answer = api.post("/repos/acme/api/issues/1/comments", json={"body": "Hello"}, follow_redirects=True)
    assert [step.status_code for step in answer.history] == [307]
    assert [comment.body for comment in issue.comments] == ["Hello"]


def test_an_unknown_id_nulls_only_its_own_place(api, repo):
    answer = query(api, PULLS, ids=[pull_of(repo).id, "gone"])
    assert [node and node["state"] for node in answer["data"]["nodes"]] == ["OPEN", None]
    assert [(error["type"], error["path"]) for error in answer["errors"]] == [("NOT_FOUND", ["nodes", 1])]


def test_charges_points_until_none_are_left(api, github, repo):
    pull = pull_of(repo)
    assert query(api, PULLS, ids=[pull.id] * 101)["errors"][0]["type"] == "ARGUMENT_LIMIT"
    github.budgets["graphql"].limit = 3
    assert query(api, PULLS, ids=[pull.id] * 100)["data"]["rateLimit"] == {"cost": 2, "remaining": 0}
    answer = api.post("/graphql", json={"query": VIEWER})
    assert answer.json()["errors"][0]["type"] == "RATE_LIMITED"
    assert answer.headers["x-ratelimit-remaining"] == "0"


def test_a_superseded_run_stays_in_the_rollup_until_a_push(api, repo):
    pull = pull_of(repo)
    for state in ("queued", "failure", "success"):
        pull.check("test", state)
    pull.status("deploy", "pending")
    pull.status("deploy", "success")
    rollup = query(api, PULLS, ids=[pull.id])["data"]["nodes"][0]["statusCheckRollup"]
    assert rollup["state"] == "FAILURE"
    new, old, status = rollup["contexts"]["nodes"]
    assert (old["conclusion"], new["conclusion"], status["context"]) == ("FAILURE", "SUCCESS", "deploy")
    assert new["databaseId"] > old["databaseId"] > 2**32
    counts = {
        row["state"]: row["count"] for row in rollup["contexts"]["checkRunCountsByState"] if row["count"]
    }
    assert counts == {"SUCCESS": 1, "FAILURE": 1}
    repo.commit("fix", {"c.txt": "c"})
    assert query(api, PULLS, ids=[pull.id])["data"]["nodes"][0]["statusCheckRollup"] is None


def test_a_push_moves_the_pull_requests_head(world, repo):
    pull = pull_of(repo)
    clone = world.checkout(repo)
    world.git(clone, "switch", "fix")
    world.git(clone, "commit", "--allow-empty", "-m", "More")
    world.git(clone, "push")
    assert pull.head_ref_oid == world.git(clone, "rev-parse", "HEAD")
    assert world.git(clone, "ls-remote", "origin", "refs/pull/1/head").startswith(pull.head_ref_oid)


@pytest.mark.parametrize("words", ["denied to operator", "GH006: Protected branch"])
def test_refuses_a_push(world, github, words):
    repo = github.repo(permission="read" if "denied" in words else "write")
    repo.reject_pushes("GH006: Protected branch")
    with pytest.raises(AssertionError, match=words):
        world.git(world.checkout(repo), "push", "origin", "HEAD:refs/heads/new")
    assert repo.branches() == ["main"]


def test_lfs_objects_go_up_and_come_down(world, github):
    repo = github.repo(files={".gitattributes": "*.bin filter=lfs -text\n"})
    repo.commit("main", {"old.bin": repo.lfs_pointer(b"old")})
    world.git(world.home, "lfs", "install", "--skip-repo")
    first = world.checkout(repo)
    (first / "new.bin").write_bytes(b"new")
    world.git(first, "add", "new.bin")
    world.git(first, "commit", "-m", "Add new")
    world.git(first, "push")
    assert repo.read("main", "new.bin").startswith("version https://git-lfs")
    second = world.checkout(repo, world.home / "second")
    assert [(second / name).read_bytes() for name in ("old.bin", "new.bin")] == [b"old", b"new"]


@pytest.mark.parametrize(
    ("method", "subjects", "keeps_head"),
    [
        ("squash", {"Fix it (#2)"}, False),
        ("rebase", {"Add a", "Add b"}, False),
        ("merge", {"Fix it (#2)", "Add a", "Add b"}, True),
    ],
)
def test_merges(repo, method, subjects, keeps_head):
    issue = repo.issue()
    pull = pull_of(repo, "Closes #1")
    before = repo.commit("main", {"other.txt": "other"})
    assert pull.merge(method, delete_branch=True) == repo.sha()
    assert set(repo.log(f"{before}..main")) == subjects
    assert (pull.head_ref_oid in repo.git.text("rev-list", "main")) == keeps_head
    assert (repo.read("main", "b.txt"), repo.read("main", "other.txt")) == ("b", "other")
    assert (pull.state, issue.state, repo.branches()) == ("MERGED", "CLOSED", ["main"])
    assert repo.git.resolve("refs/pull/2/head") == pull.head_ref_oid


def test_refuses_a_pull_request_that_github_would(api, repo):
    pull_of(repo)
    repo.git.run("branch", "same", "main")
    errors = {head: open_pull(api, head).json()["errors"][0] for head in ("fix", "same", "absent")}
    assert errors["fix"]["message"] == "A pull request already exists for acme:fix."
    assert errors["same"]["message"] == "No commits between main and same"
    assert errors["absent"] == {"resource": "PullRequest", "field": "head", "code": "invalid"}


def test_a_fork_finishes_later_and_takes_pull_requests(world, api, github):
    repo = github.repo(permission="read")
    repo.slow_forks = True
    assert api.get("/repos/acme/api/collaborators/maintainer/permission").status_code == 403
    assert [api.post("/repos/acme/api/forks").json()["full_name"] for _ in range(2)] == ["operator/api"] * 2
    [fork] = repo.forks
    with pytest.raises(AssertionError, match="Repository not found"):
        world.checkout(fork)
    fork.ready = True
    fork.commit("fix", {"a.txt": "a"})
    assert open_pull(api, "operator:fix", draft=True).json()["draft"]
    fork.commit("fix", {"a.txt": "newer"})
    repo.pulls[0].merge()
    assert repo.read("main", "a.txt") == "newer"


def test_a_write_can_succeed_and_lose_its_answer(api, github, repo):
    repo.commit("fix", {"a.txt": "a"})
    github.fail("POST /repos/acme/api/pulls", 502)
    github.fail("POST /repos/acme/api/pulls", "drop", after=True)
    assert (open_pull(api, "fix").status_code, repo.pulls) == (502, [])
    with pytest.raises(httpx2.TransportError):
        open_pull(api, "fix")
    assert (open_pull(api, "fix").status_code, len(repo.pulls)) == (422, 1)
    assert [call.status for call in github.calls_to("/pulls")] == [502, None, 422]


@pytest.mark.parametrize(
    ("kind", "status", "words", "headers"),
    [
        ("rate_limit", 200, '"RATE_LIMITED"', {"x-ratelimit-remaining": "0"}),
        ("rate_limit_code", 200, '"RATE_LIMIT"', {"x-ratelimit-remaining": "1000000000"}),
        ("secondary", 403, "secondary rate limit", {"retry-after": "1"}),
        ("secondary_429", 429, "secondary rate limit", {"retry-after": "1"}),
        ("secondary_200", 200, "secondary rate limit", {"retry-after": "1"}),
        ("no_data", 200, "Something went wrong", {}),
        ("null_data", 200, '"data": null', {}),
        ("refused", 200, '"UNPROCESSABLE"', {}),
        ("garbage", 200, "<html>", {}),
    ],
)
def test_a_fault_hits_once(api, github, kind, status, words, headers):
    github.fail("viewer", kind)
    answer = api.post("/graphql", json={"query": VIEWER})
    assert (answer.status_code, {name: answer.headers[name] for name in headers}) == (status, headers)
    assert words in answer.text
    assert "errors" not in query(api, VIEWER)


@pytest.mark.parametrize("kind", ["partial", "resource_limit"])
def test_partial_data_comes_with_errors(api, github, repo, kind):
    github.fail("nodes", kind, field="statusCheckRollup")
    answer = query(api, PULLS, ids=[pull_of(repo).id])
    assert answer["data"]["nodes"][0]["state"] == "OPEN"
    assert answer["errors"][0]["path"] == ["nodes", 0, "statusCheckRollup"]


def test_a_held_call_stalls_alone(api, github, repo):
    with ThreadPoolExecutor() as pool, github.hold("/forks") as hold:
        answer = pool.submit(api.post, "/repos/acme/api/forks")
        hold.wait()
        assert "data" in query(api, VIEWER)
        assert not repo.forks
    assert answer.result().status_code == 202


def test_an_outage_drops_every_call(api, github):
    github.down = True
    with pytest.raises(httpx2.TransportError):
        query(api, VIEWER)
    github.down = False
    assert "data" in query(api, VIEWER)
