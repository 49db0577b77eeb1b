"""Nothing is merged unless it was asked for, and then only the commit that is green."""

import time

import pytest

from tests.daemon.jobs import SOLVE, Job, fix, refusal
from tests.world.script import gate, say


@pytest.fixture(autouse=True)
def no_grace(world):
    world.configure(repos={"acme/api": {"ci_grace": "0s"}})


@pytest.fixture
def job(world, repo):
    """Its pull request is open, and is to be merged when it is ready."""
    return Job(world, repo, [*SOLVE, *fix(1)]).launch(auto_merge=True).until_doing("no check has registered")


def stays_open(job):
    return job.let_polls_pass().pr.state == "OPEN" and not job.world.github.calls_to("mutation Merge")


def test_nothing_is_merged_unasked_and_merge_says_what_is_in_the_way(world, repo, launch):
    job = launch(*SOLVE).until_parked()
    assert "require_checks" in refusal(job.call, "merge")
    job.pr.check("test", "in_progress")
    assert "CI is pending" in refusal(job.call, "merge")
    job.pr.check("test", "success")
    assert stays_open(job)
    repo.merge_methods = ["merge", "rebase"]
    assert job.call("merge")["state"] == "done"
    assert (job.pr.merged_as.method, job.pr.merged_as.checks) == ("merge", {"test": "SUCCESS"})


def test_auto_merge_with_the_configured_method(world, repo, launch):
    world.configure(repos={"acme/api": {"auto_merge": True, "merge_method": "rebase"}})
    repo.on_push = lambda pr: pr.check("test", "success")
    job = launch(*SOLVE)
    job.until("done", "merged")
    assert job.pr.merged_as.method == "rebase"


def test_an_outsiders_issue_is_merged_only_by_hand(world, repo):
    repo.on_push = lambda pr: pr.check("test", "success")
    job = Job(world, repo, author="outsider").launch(auto_merge=True)
    job.until("waiting", "approval")
    job.call("approve")
    assert stays_open(job.until_parked())
    assert "outsider's issue" in refusal(job.call, "merge", auto=True)
    assert job.call("merge")["state"] == "done"


def test_a_repository_without_ci(world, job):
    assert job["reason"] == "merge_blocked"
    world.configure(repos={"acme/api": {"require_checks": False}})
    job.until("done")


def test_a_quick_check_is_not_all_of_them(world, job):
    world.configure(repos={"acme/api": {"ci_grace": "1h"}})
    job.pr.check("lint", "success", more=True)
    assert stays_open(job)
    world.configure(repos={"acme/api": {"ci_grace": "0s"}})
    assert stays_open(job), "the workflow has a job that is yet to appear"
    job.pr.check("test", "success")
    job.until("done")


def test_a_request_for_changes_stands_until_it_is_withdrawn(job):
    review = job.pr.review("changes_requested", "No.")
    job.until_told("No.")
    job.until_doing("no check has registered").pr.check("test", "success")
    assert stays_open(job)
    assert "requested by @maintainer" in refusal(job.call, "merge")
    review.dismiss()
    job.until("done")


@pytest.mark.parametrize("obstacle", ["draft", "review", "unknown", "turn", "turned off"])
def test_each_obstacle_holds_the_merge_until_it_passes(world, repo, job, obstacle):
    pr, go = job.pr, world.root / "go"
    put, lift = {
        "draft": (pr.set_draft, lambda: pr.set_draft(False)),
        "review": (lambda: repo.protect(reviews=1), lambda: pr.review("approved")),
        "unknown": (lambda: setattr(pr, "computing", True), lambda: setattr(pr, "computing", False)),
        "turn": (lambda: job.tell(gate(go), say("ok")), go.touch),
        "turned off": (lambda: job.call("merge", auto=False), lambda: job.call("merge", auto=True)),
    }[obstacle]
    put()
    pr.check("test", "success")
    assert stays_open(job)
    lift()
    job.until("done")


def test_a_push_between_the_check_and_the_merge_is_not_merged(world, github, repo, job):
    with github.hold("mutation Merge") as held:
        job.pr.check("test", "success")
        held.wait()
        repo.commit("fleet/api-1", {"late.txt": "unchecked"})
    world.until((job.worktree / "late.txt").exists)
    assert job.let_polls_pass().pr.state == "OPEN"
    job.pr.check("test", "success")
    job.until("done")
    assert job.pr.merged_as.checks == {"test": "SUCCESS"}


def test_a_merge_that_waited_out_an_outage_is_checked_again(world, github, job):
    outage = github.fail("mutation Merge", 503, times=None)
    job.pr.check("test", "success")
    world.until(lambda: outage.hits)
    with github.lock:
        job.pr.check("audit", "failure")
    job.until_told("## audit")
    outage.clear()
    assert job.let_polls_pass().pr.state == "OPEN"


def test_a_kill_during_the_merge(world, github, job):
    with github.hold("mutation Merge", after=True) as held:
        job.pr.check("test", "success")
        held.wait()
        world.kill_daemon()
    job.until("done")
    assert len(github.calls_to("mutation Merge")) == 1


def test_githubs_refusal_waits_and_is_not_repeated(world, github, job):
    refused = github.fail(
        "mutation Merge", "refused", message="Commits must have verified signatures", times=None
    )
    job.pr.check("test", "success")
    job.until_doing("verified signatures").let_polls_pass()
    assert (job["reason"], refused.hits) == ("merge_blocked", 1)
    refused.clear()
    job.call("approve")
    job.until("done")


def test_the_merge_queue(world, repo, job):
    repo.protect(required=["test"], queue=True)
    job.pr.check("test", "success")
    job.until_doing("in the merge queue")
    assert (job.let_polls_pass()["state"], job["reason"]) == ("parked", "merge")
    job.pr.eject("failed_checks")
    assert "left the merge queue: failed_checks" in job.until("waiting", "merge_blocked")["now"]
    assert len(job.let_polls_pass().pr.enqueued) == 1
    job.call("approve")
    world.until(lambda: len(job.pr.enqueued) == 2)
    job.pr.merge()
    job.until("done")


@pytest.mark.parametrize("queue", [False, True])
def test_after_its_issue_is_closed_it_is_never_merged_by_us(world, github, repo, job, queue):
    if queue:
        repo.protect(required=["test"], queue=True)
        job.pr.check("test", "success")
        job.until_doing("in the merge queue")
    with github.lock:
        job.issue.close("not_planned")
        job.pr.check("test", "success")
    job.until("stopped", "issue_closed")
    assert stays_open(job)
    assert len(github.calls_to("mutation Dequeue")) == queue
    job.call("restart")
    job.until_told("restarted")
    assert "its issue is closed" in refusal(job.until_parked().call, "merge")


def test_checks_that_the_token_cannot_read_are_unknown_and_comments_still_arrive(world, github, job):
    github.token_kind = "fine_grained"
    job.pr.check("test", "success")
    assert stays_open(job)
    assert "not accessible" in world.call("daemon.status")["problems"][0]
    job.pr.comment("One more thing")
    job.until_told("One more thing")


@pytest.mark.parametrize("field", ["statusCheckRollup", "latestOpinionatedReviews", "reviewThreads"])
def test_a_partial_answer_is_never_green(world, github, job, field):
    partial = github.fail("query Detail", "partial", field=field, times=None)
    job.pr.check("test", "success")
    world.until(lambda: partial.hits > 1)
    assert job.pr.state == "OPEN"
    partial.clear()
    job.until("done")


def test_a_change_request_takes_it_out_of_the_merge_queue(world, repo):
    repo.protect(required=["test"], queue=True)
    repo.on_push = lambda pr: pr.check("test", "success")
    job = Job(world, repo).launch(auto_merge=True).until_doing("in the merge queue")
    job.pr.review("changes_requested", "This loses data.")
    job.until_told("loses data")
    assert not job.let_polls_pass().pr.merge_queue_entry


def test_a_merge_that_lost_the_race_to_another_is_updated_and_merged(world, github, repo):
    repo.protect(required=["test"], strict=True)
    job = Job(world, repo).launch(auto_merge=True).until_doing("no check has registered")
    repo.on_push = lambda pr: pr.check("test", "success")
    pr = job.pr
    with github.hold("mutation Merge") as held:
        pr.check("test", "success")
        held.wait()
        pr.computing = True  # as real GitHub is for some seconds after the base moves
        repo.commit("main", {"sibling.txt": "merged first"})
    job.let_polls_pass()
    pr.computing = False
    world.until_state(job.name, "done")


def test_a_merged_pull_request_is_not_worth_a_turn_for_old_news(world, launch):
    job = launch(*SOLVE, *fix(1)).until_parked()
    world.configure(max_agents=0)
    job.pr.check("optional", "failure")
    job.until("queued")
    job.pr.merge()
    world.until(lambda: job["state"] in ("done", "waiting"))
    assert (job["state"], len(job.received())) == ("done", 1), job["now"]


def test_a_required_check_that_never_comes_is_a_question(world, repo):
    repo.protect(required=["test", "skipped by a path filter"])
    repo.on_push = lambda pr: pr.check("test", "success")
    job = Job(world, repo).launch(auto_merge=True)
    world.until(lambda: job["pr"] and job["pr"]["ci"] == "passing")
    world.until_state(job.name, "waiting", "merge_blocked")


def test_a_stop_during_the_enqueue_leaves_nothing_in_the_queue(world, github, repo, job):
    repo.protect(required=["test"], queue=True)
    with github.hold("mutation Enqueue") as held, world.connect() as connection:
        job.pr.check("test", "success")
        held.wait()
        connection.send({"jsonrpc": "2.0", "method": "agent.stop", "params": {"agent": job.name}})
        job.until_doing("ending")
    job.until("stopped")
    world.until(lambda: job.pr.enqueued and not job.pr.merge_queue_entry)


def test_a_draft_that_is_made_ready_gets_the_grace_again(world, repo):
    world.configure(repos={"acme/api": {"ci_grace": "3s", "publish": "draft"}})
    repo.on_push = lambda pr: pr.check("test", "skipped")
    job = Job(world, repo).launch(auto_merge=True).until_doing("not merged yet: it is a draft")
    world.until(lambda: time.time() > job.events("pr")[0]["at"] + 3)
    ready = time.time()
    job.pr.set_draft(False)
    assert job.until("done")["changed_at"] >= ready + 3


def test_a_pull_request_that_was_given_another_base_is_not_merged(repo, job):
    repo.commit("release", {"a": "a"})
    job.pr.base_ref_name = "release"
    job.pr.check("test", "success")
    job.until_doing("its base was changed")
    assert stays_open(job)
