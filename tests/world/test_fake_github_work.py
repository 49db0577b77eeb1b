"""The fake's CI, reviews, merging and backlog behave as GitHub's do."""

import pytest

from tests.world.test_fake_github import PULLS, VIEWER, api, pull_of, query, repo

__all__ = ["api", "repo"]

REPO = "/repos/acme/api"
ROLLUP = """statusCheckRollup { contexts(first: 100) { nodes {
  ... on CheckRun { databaseId name status conclusion title summary detailsUrl
    checkSuite { status app { slug } workflowRun { databaseId runAttempt event workflow { name } } } }
  ... on StatusContext { context state description targetUrl }
} } }"""
WORDS = "id state body url isMinimized author { login } authorAssociation viewerDidAuthor"
TALK = f"""updatedAt totalCommentsCount reviewDecision reviews(first: 9) {{ nodes {{ {WORDS} }} }}
  latestOpinionatedReviews(first: 9, writersOnly: true) {{ nodes {{ state author {{ login }} }} }}
  reviewThreads(first: 9) {{ nodes {{
    id isResolved isOutdated path line originalLine comments(last: 9) {{ nodes {{ {WORDS} }} }}
}} }}"""


@pytest.fixture
def pull(repo):
    return pull_of(repo)


def read(api, node, selection):
    """The node's fields, with each connection flattened to its list."""

    def flat(value):
        if isinstance(value, dict):
            return flat(value["nodes"]) if "nodes" in value else {k: flat(v) for k, v in value.items()}
        return [flat(item) for item in value] if isinstance(value, list) else value

    answer = query(api, f'{{ node(id: "{node.id}") {{ ... on {node.typename} {{ {selection} }} }} }}')
    assert "errors" not in answer
    return flat(answer["data"]["node"])


def mutate(api, name, **input):
    """The refusal's words, or "" if there is none."""
    kind = f"{name[0].upper()}{name[1:]}Input"
    answer = query(
        api, f"mutation($input: {kind}!) {{ {name}(input: $input) {{ __typename }} }}", input=input
    )
    return answer["errors"][0]["message"] if "errors" in answer else ""


def press(api, name, pull, **input):
    return mutate(api, name, **{"pullRequestId": pull.id, "expectedHeadOid": pull.head_ref_oid, **input})


def gate(api, pull):
    return read(api, pull, "mergeStateStatus")["mergeStateStatus"]


def test_with_no_rule_a_red_pull_request_merges_and_that_is_recorded(api, pull):
    pull.check("test", "failure")
    pull.review("changes_requested")
    assert read(api, pull, "mergeStateStatus reviewDecision") == {
        "mergeStateStatus": "UNSTABLE",
        "reviewDecision": None,
    }
    assert not press(api, "mergePullRequest", pull, mergeMethod="SQUASH")
    assert pull.merged_as == (pull.head_ref_oid, "operator", "squash", "api", {"test": "FAILURE"})


def test_each_rule_blocks_the_merge_until_it_is_met(api, repo, pull):
    repo.protect(required=["test"], reviews=1, strict=True)
    repo.merge_methods = ["merge"]
    repo.commit("main", {"other.txt": "other"})
    pull.set_draft()
    steps = [
        ("DRAFT", "still a draft", lambda: pull.set_draft(False)),
        ("BEHIND", '"test" is expected', lambda: press(api, "updatePullRequestBranch", pull)),
        ("BLOCKED", '"test" is expected', lambda: pull.check("test", "failure")),
        ("BLOCKED", '"test" is failing', lambda: (pull.check("test"), pull.status("test", "pending"))),
        ("BLOCKED", "in progress", lambda: (pull.status("test"), pull.review("approved", author="outsider"))),
        ("BLOCKED", "1 approving review", lambda: pull.review("approved")),
        ("UNSTABLE", "Squash merges are not allowed", lambda: repo.merge_methods.append("squash")),
    ]
    for status, words, step in steps:
        assert gate(api, pull) == status
        assert words in press(api, "mergePullRequest", pull, mergeMethod="SQUASH")
        step()
    assert "no new commits" in press(api, "updatePullRequestBranch", pull)
    assert not press(api, "mergePullRequest", pull, mergeMethod="SQUASH")


def test_a_lagging_head_hides_a_push_and_does_not_merge(api, repo, pull):
    old, seen = pull.head_ref_oid, []
    repo.on_push = lambda pull: seen.append(pull.head_ref_oid)
    with pull.lagging():
        new = repo.commit("fix", {"c.txt": "c"})
        assert (read(api, pull, "headRefOid"), seen) == ({"headRefOid": old}, [])
        assert "Head branch was modified" in press(api, "mergePullRequest", pull)
    assert seen == [new]
    assert "Head branch was modified" in press(api, "mergePullRequest", pull, expectedHeadOid=old)


def test_conflicts_are_real_and_cost_no_git_process_per_pull_request(api, repo, monkeypatch):
    for name in "abcd":
        repo.commit(name, {f"{name}.txt": name})
    pulls = [repo.open_pull(name) for name in "abcd"]
    repo.commit("main", {"b.txt": "theirs", "c.txt": "theirs"})
    runs, run = [], repo.git.run
    monkeypatch.setattr(repo.git, "run", lambda *args, **more: runs.append(args[0]) or run(*args, **more))
    assert [gate(api, pull) for pull in pulls * 2] == ["CLEAN", "DIRTY", "DIRTY", "CLEAN"] * 2
    assert runs == ["for-each-ref", "merge-tree"]
    assert "not mergeable" in press(api, "mergePullRequest", pulls[1])
    assert "merge conflict" in press(api, "updatePullRequestBranch", pulls[1])
    pulls[1].computing = True
    assert set(read(api, pulls[1], "mergeable mergeStateStatus").values()) == {"UNKNOWN"}


def test_the_queue_leaves_a_removal_event_even_when_it_merges(api, repo, pull):
    repo.protect(queue=True)
    assert "through the merge queue" in press(api, "mergePullRequest", pull)
    for leave in (pull.eject, lambda: mutate(api, "dequeuePullRequest", id=pull.id), pull.merge):
        assert not press(api, "enqueuePullRequest", pull)
        assert "already in the queue" in press(api, "enqueuePullRequest", pull)
        found = read(api, pull, "state isMergeQueueEnabled mergeQueueEntry { state }")
        assert list(found.values()) == ["OPEN", True, {"state": "QUEUED"}]
        leave()
    removals = """timelineItems(last: 9, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
      nodes { ... on RemovedFromMergeQueueEvent { id reason } } }"""
    reasons = [event["reason"] for event in read(api, pull, removals)["timelineItems"]]
    assert reasons == ["failed_checks", "manual", "merged"]
    assert (pull.merged_as.by, pull.merged_as.via) == ("operator", "queue")


def test_a_run_can_be_rerun_only_once_it_is_over(api, repo, pull):
    failed = pull.check("test", "failure", more=True)
    url = f"{REPO}/actions/runs/{failed.check_suite.run_id}"
    assert api.get(url).json()["status"] == "in_progress"
    assert api.post(f"{url}/rerun-failed-jobs").status_code == 403
    pull.check("deploy", "skipped")
    assert [api.post(f"{url}/rerun-failed-jobs").status_code for _ in range(2)] == [201, 403]
    [[again]] = repo.reruns
    assert (again.name, again.status, again.database_id > failed.database_id) == ("test", "QUEUED", True)
    assert pull.check("test") is again
    suites = [node["checkSuite"] for node in read(api, pull, ROLLUP)["statusCheckRollup"]["contexts"]]
    assert [(s["status"], s["workflowRun"]["runAttempt"]) for s in suites] == [("COMPLETED", 2)] * 3


def test_the_base_has_its_own_checks(api, repo, pull):
    repo.check("main", "scan", "failure", app="scanner", summary="Two findings")
    base = read(api, pull, f"baseRef {{ target {{ oid ... on Commit {{ {ROLLUP} }} }} }}")["baseRef"][
        "target"
    ]
    [check] = base["statusCheckRollup"]["contexts"]
    assert (base["oid"], check["summary"], pull.checks) == (repo.sha(), "Two findings", [])
    assert check["checkSuite"] == {"status": "COMPLETED", "app": {"slug": "scanner"}, "workflowRun": None}


def test_a_log_is_on_another_origin_that_refuses_the_token(api, github, pull):
    job = pull.check("test", "failure", log="one\ntwo\n", annotations=[("a.txt", 1, "Wrong")] * 31)
    url = f"{REPO}/actions/jobs/{job.database_id}/logs"
    link = api.get(url).headers["location"]
    assert link.startswith(github.storage_url)
    assert api.get(link).status_code == 403
    assert api.get(url, follow_redirects=True).text.endswith(".0000000Z two\n")
    job.log_expired = True
    assert api.get(url).status_code == 410
    assert api.get(f"{REPO}/actions/jobs/{pull.check('lint').database_id}/logs").status_code == 404
    first = api.get(f"{REPO}/check-runs/{job.database_id}/annotations")
    [last] = api.get(first.links["next"]["url"]).json()
    assert (last["path"], last["start_line"], last["message"]) == ("a.txt", 1, "Wrong")


def test_a_change_request_stands_until_it_is_dismissed(api, github, repo, pull):
    repo.protect(reviews=1)
    review = pull.review("changes_requested", "No", comments=[("a.txt", 1, "Why?"), ("b.txt", 1, "And?")])
    pull.threads[0].reply("Well?")
    repo.commit("fix", {"a.txt": "changed"})
    before = read(api, pull, TALK)
    assert (before["reviewDecision"], before["totalCommentsCount"]) == ("CHANGES_REQUESTED", 4)
    assert [(t["isOutdated"], t["line"]) for t in before["reviewThreads"]] == [(True, None), (False, 1)]
    github.advance(5)
    pull.threads[0].resolve()
    pull.check("test")
    assert pull.updated_at == before["updatedAt"]
    review.dismiss()
    after = read(api, pull, TALK)
    assert (after["reviewDecision"], after["latestOpinionatedReviews"]) == ("REVIEW_REQUIRED", [])
    assert [review["state"] for review in after["reviews"]] == ["DISMISSED", "COMMENTED"]
    assert after["updatedAt"] > before["updatedAt"]


def test_a_pending_review_shows_only_to_its_author_and_swallows_replies(api, pull):
    theirs = pull.review("pending", comments=[("a.txt", 1, "Why?")])
    assert read(api, pull, TALK)["reviewThreads"] == []
    theirs.submit()
    [thread] = pull.threads
    for body in ("Seen", "Swallowed"):
        mutate(api, "addPullRequestReviewThreadReply", pullRequestReviewThreadId=thread.id, body=body)
        if body == "Seen":
            pull.review("pending", author="operator")
    said = read(api, thread, f"comments(last: 2) {{ nodes {{ {WORDS} }} }}")["comments"]
    assert [(c["body"], c["state"]) for c in said] == [("Seen", "SUBMITTED"), ("Swallowed", "PENDING")]


def test_labels_and_reviewers(api, repo):
    repo.commit("fix", {"a.txt": "a"})
    pull, repo.teams = repo.open_pull("fix", author="operator"), ["core"]
    url = f"{REPO}/pulls/1/requested_reviewers"
    for login, status in {"operator": 422, "outsider": 422, "maintainer": 201}.items():
        assert api.post(url, json={"reviewers": [login], "team_reviewers": ["core"]}).status_code == status
    api.post(f"{REPO}/issues/1/labels", json={"labels": ["bot", "Bot"]})
    assert (pull.labels, pull.reviewers, pull.team_reviewers) == (["bot"], ["maintainer"], ["core"])


def test_an_issue_has_its_relations_and_its_history(api, repo):
    parent, blocker = repo.issue(), repo.issue(labels=["bug"])
    issue = repo.issue(labels=["fleet"], assignees=["maintainer"], parent=parent, blocked_by=[blocker])
    issue.edit("New", by="outsider")
    issue.retitle("Other", by="outsider")
    pull_of(repo, "Closes #3").close()
    found = read(
        api,
        issue,
        """comments { totalCount } assignees(first: 9) { nodes { login } }
        parent { subIssues(first: 9) { nodes { number } } }
        blockedBy(first: 9) { nodes { labels(first: 9) { nodes { name } } } }
        open: closedByPullRequestsReferences(first: 9) { nodes { number } }
        all: closedByPullRequestsReferences(first: 9, includeClosedPrs: true) { nodes { number } }
        userContentEdits(first: 9) { nodes { editor { login } } }
        timelineItems(last: 9, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes {
          ... on LabeledEvent { label { name } } ... on RenamedTitleEvent { actor { login } } } }""",
    )
    assert found == {
        "comments": {"totalCount": 0},
        "assignees": [{"login": "maintainer"}],
        "parent": {"subIssues": [{"number": 3}]},
        "blockedBy": [{"labels": [{"name": "bug"}]}],
        "open": [],
        "all": [{"number": 4}],
        "userContentEdits": [{"editor": {"login": "outsider"}}, {"editor": {"login": "maintainer"}}],
        "timelineItems": [{"label": {"name": "fleet"}}, {"actor": {"login": "outsider"}}],
    }
    repo.commit("main", {".github/PULL_REQUEST_TEMPLATE.md": "## Why"})
    listing = """pullRequestTemplates { filename body } issues(first: 9, states: [OPEN],
      labels: ["BUG", "fleet"], orderBy: {field: CREATED_AT, direction: DESC}) { nodes { number } }"""
    assert read(api, repo, listing) == {
        "pullRequestTemplates": [{"filename": "PULL_REQUEST_TEMPLATE.md", "body": "## Why"}],
        "issues": [{"number": 3}, {"number": 2}],
    }


def test_rest_tells_what_became_of_an_issue(api, github, repo, pull):
    repo.issue().delete()
    repo.issue().transfer(github.repo("acme/web"))
    answers = [api.get(f"{REPO}/issues/{number}") for number in (1, 2, 3, 4)]
    assert [answer.status_code for answer in answers] == [200, 410, 301, 404]
    assert "pull_request" in answers[0].json()
    again = api.get(f"{REPO}/issues/1", headers={"if-none-match": answers[0].headers["etag"]})
    assert (again.status_code, github.calls[-1].cost) == (304, 0)
    assert api.get(f"{REPO}/commits/fix/status").json()["state"] == "pending"


def test_a_fine_grained_token_reads_statuses_but_no_check_runs(api, github, pull):
    github.token_kind = "fine_grained"
    pull.check("test")
    pull.status("deploy")
    answer = query(api, PULLS, ids=[pull.id])
    assert answer["data"]["nodes"][0]["statusCheckRollup"]["contexts"]["nodes"] == [
        None,
        {"context": "deploy"},
    ]
    assert [(e["type"], e["path"][-3:]) for e in answer["errors"]] == [
        ("FORBIDDEN", ["contexts", "nodes", 0])
    ]


def test_an_old_server_lacks_fields_and_limits(api, github):
    github.old_server()
    answer = query(api, '{ node(id: "1") { ... on Issue { parent @skip(if: true) { id } } } }')
    [error] = answer.pop("errors")
    assert (answer, error["message"]) == ({}, "Field 'parent' doesn't exist on type 'Issue'")
    assert error["extensions"]["code"] == "undefinedField"
    assert query(api, "{ rateLimit { cost } }") == {"data": {"rateLimit": None}}
    assert "x-ratelimit-limit" not in api.post("/graphql", json={"query": VIEWER}).headers


def test_too_many_pull_requests_time_out_at_a_price(api, github, pull):
    github.max_pulls = 2
    assert [bool(query(api, PULLS, ids=[pull.id] * count)["data"]) for count in (2, 3)] == [True, False]
    assert [(call.status, call.cost) for call in github.calls] == [(200, 1), (502, 11)]


def test_a_shuffled_rollup_has_the_same_checks(api, github, pull):
    github.shuffle = True
    for name in "abcdefgh":
        pull.check(name)
    rollups = [read(api, pull, ROLLUP)["statusCheckRollup"]["contexts"] for _ in range(2)]
    first, second = ([check["name"] for check in checks] for checks in rollups)
    assert first != second
    assert sorted(first) == sorted(second) == list("abcdefgh")
