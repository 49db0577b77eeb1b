"""Red CI wakes the agent, once a commit and with the evidence; what is not its fault does not."""

import pytest

from tests.daemon.jobs import SOLVE, fix
from tests.world.script import gate, say

LOG = "\n".join(
    [
        "##[group]Run pip install .",
        "ERROR: a retry that did no harm",
        "##[group]Run pytest",
        *(f"test_{n} passed" for n in range(3000)),
        "\x1b[31mE   AssertionError: expected 3 pages\x1b[0m",
        *(f"later_{n} passed" for n in range(3000)),
        "##[error]Process completed with exit code 1.",
        *(f"cleaning up {n}" for n in range(500)),
    ]
)


@pytest.fixture(autouse=True)
def no_grace(world):
    world.configure(repos={"acme/api": {"ci_grace": "0s"}})


def test_a_failure_comes_with_its_annotations_and_the_error_from_the_middle_of_the_log(world, github, launch):
    job = launch(*SOLVE, *fix(1)).until_parked()
    job.pr.check("slow", "in_progress")
    job.pr.check("test", "failure", log=LOG, annotations=[("src/orders.py", 12, "off by one")])
    told = job.until_told("CI failed")
    for wanted in (
        "## test: failure",
        "src/orders.py:12: off by one",
        "E   AssertionError: expected 3 pages\n",
    ):
        assert wanted in told
    for unwanted in ("did no harm", "cleaning up", "\x1b", "test_1000 "):
        assert unwanted not in told
    (whole,) = (job.worktree / ".fleet/ci").iterdir()
    assert f".fleet/ci/{whole.name}" in told
    assert "test_1000 passed" in whole.read_text()
    assert [call.status for call in github.calls if call.api == "storage"] == [200]
    assert job.until_parked().repo.read(job["branch"], "fix.txt") == "try 1"


@pytest.mark.parametrize("kind", ["timed_out", "startup_failure", "status", "other app", "expired log"])
def test_every_kind_of_failure_counts_even_at_first_sight(repo, launch, kind):
    def red(pr):
        repo.on_push = None
        if kind == "status":
            pr.status("test", "error", description="the linter crashed")
        elif kind == "other app":
            pr.check("test", "failure", app="scanner", summary="the linter crashed")
        else:
            pr.check("test", "failure" if kind == "expired log" else kind, log="x").log_expired = True

    repo.on_push = red
    told = launch(*SOLVE, *fix(1)).until_told("## test: ")
    assert ("the linter crashed" if kind in ("status", "other app") else "could not be read") in told


def test_superseded_runs_in_any_order_wake_nobody(world, github, repo, launch):
    github.shuffle = True
    repo.on_push = lambda pr: [
        pr.check("test", state, new_run=True) for state in ("failure", "cancelled", "success")
    ]
    job = launch(*SOLVE).until_parked()
    world.until(lambda: job["pr"]["ci"] == "passing")
    assert len(job.let_polls_pass().received()) == 1
    assert "failing" not in [event["ci"] for event in job.events("pr")]


def test_a_failure_past_the_first_page_of_checks(repo, launch):
    job = launch(*SOLVE, *fix(1)).until_parked()
    with repo.github.lock:
        for number in range(130):
            job.pr.check(f"shard {number}", "failure" if number == 125 else "success")
    job.until_told("## shard 125: failure")


def test_once_a_commit_and_an_agent_that_commits_nothing_waits(world, launch):
    job = launch(*SOLVE, say("the runner is out of disk")).until_parked()
    job.pr.check("test", "failure")
    assert "the runner is out of disk" in job.until("waiting", "ci_blocked")["now"]
    job.pr.check("lint", "failure")
    world.kill_daemon()
    job.until_doing("lint")
    assert len(job.received()) == 2
    job.pr.check("test", "success"), job.pr.check("lint", "success")
    job.until("parked", "review")


def test_three_rounds_then_it_waits_and_a_restart_of_the_daemon_forgets_none(world, repo, launch):
    job = launch(*SOLVE, *(step for n in range(1, 6) for step in fix(n))).until_parked()
    for round in (1, 2, 3):
        job.pr.check("test", "failure")
        job.until_told(f"round {round} of 3")
        world.kill_daemon()
        world.until(lambda round=round: job["pr"] and repo.read("fleet/api-1", "fix.txt") == f"try {round}")
    job.pr.check("test", "failure")
    assert "after 3 rounds" in job.until("waiting", "ci_blocked")["now"]
    assert len(job.received()) == 4
    job.call("approve")
    world.until(lambda: len(job.received()) == 5)
    assert "round 1 of 3" in job.received()[4]


@pytest.mark.parametrize(("grace", "round"), [("0s", 1), ("1h", 2)])
def test_green_starts_the_count_again_but_one_quick_check_does_not(world, launch, grace, round):
    world.configure(repos={"acme/api": {"ci_grace": grace}})
    job = launch(*SOLVE, *fix(1), *fix(2)).until_parked()
    job.pr.check("test", "failure")
    job.until_told("CI failed")
    job.until_parked().pr.check("lint", "success")
    world.until(lambda: job["pr"]["ci"] == "passing")
    job.let_polls_pass().pr.check("test", "failure")
    world.until(lambda: len(job.received()) == 3)
    assert f"round {round} of 3" in job.received()[2]


@pytest.mark.parametrize(("name", "state"), [("test", "cancelled"), ("e2e [chrome]", "failure")])
def test_a_cancelled_or_flaky_job_is_re_run_once_when_its_run_has_ended(world, repo, launch, name, state):
    world.configure(repos={"acme/api": {"flaky": ["E2E [*]"]}})
    job = launch(*SOLVE, *fix(1)).until_parked()
    job.pr.check("other", "in_progress")
    job.pr.check(name, state)
    assert (job.let_polls_pass().repo.reruns, job["state"]) == ([], "parked")
    job.pr.check("other", "success")
    world.until(lambda: repo.reruns)
    assert len(job.let_polls_pass().received()) == 1
    job.pr.check(name, state)
    job.until_told(f"## {name}")
    assert len(repo.reruns) == 1


def test_a_re_run_is_not_doubled_by_a_lost_answer_and_a_refused_one_wakes_the_agent(
    world, github, repo, launch
):
    first, second = (launch(*SOLVE, *fix(1)).until_parked() for _ in range(2))
    repo.on_rerun = lambda jobs: [job.report("SUCCESS") for job in jobs]
    github.fail("rerun-failed-jobs", "drop", after=True)
    first.pr.check("test", "cancelled")
    world.until(lambda: first["pr"]["ci"] == "passing" and first["reason"] == "review")
    assert (len(repo.reruns), len(first.received())) == (1, 1)
    github.fail("rerun-failed-jobs", 403)
    second.pr.check("test", "cancelled")
    second.until_told("## test: cancelled")


def test_jobs_that_a_real_failure_cancelled_are_not_re_run(repo, launch):
    job = launch(*SOLVE, *fix(1)).until_parked()
    with repo.github.lock:
        job.pr.check("py3.11", "failure"), job.pr.check("py3.12", "cancelled")
    job.until_told("## py3.11")
    assert repo.reruns == []


def test_a_check_that_fails_on_the_base_too_is_said_to(repo, launch):
    repo.check("main", "audit", "failure")
    job = launch(*SOLVE, *fix(1)).until_parked()
    with repo.github.lock:
        job.pr.check("audit", "failure"), job.pr.check("test", "failure")
    audit, test = job.until_told("CI failed").split("## test")
    assert ("fails on `main` too" in audit, "fails on `main` too" in test) == (True, False)


def test_a_workflow_that_needs_approval_is_for_a_person(launch):
    job = launch(*SOLVE).until_parked()
    job.pr.check("test", "action_required")
    assert "a person's approval" in job.until("waiting", "ci_blocked")["now"]
    assert len(job.received()) == 1


def test_a_failure_that_the_current_turn_makes_moot_costs_no_turn(world, launch):
    job = launch(*SOLVE).until_parked()
    job.tell(gate(world.root / "go"), *fix(1))
    job.until_doing("Bash: until").pr.check("test", "failure")
    world.until(lambda: job["pr"]["ci"] == "failing")
    (world.root / "go").touch()
    assert len(job.until_parked().let_polls_pass().received()) == 2


def test_the_old_commits_verdict_is_not_taken_for_the_new_one(world, launch):
    world.configure(repos={"acme/api": {"ci_grace": "1h"}})
    job = launch(*SOLVE, *fix(1)).until_parked()
    with job.pr.lagging():
        job.pr.check("test", "failure")
        job.until_told("CI failed")
        assert (job.until_parked().let_polls_pass()["pr"]["ci"], job["state"]) == ("pending", "parked")
    assert (job.let_polls_pass()["pr"]["ci"], len(job.received())) == ("pending", 2)


def test_a_re_run_that_a_hold_dropped_is_made_after_the_release(world, github, repo, launch):
    job = launch(*SOLVE, *fix(1)).until_parked()
    outage = github.fail("rerun-failed-jobs", 503, times=None)
    job.pr.check("test", "cancelled")
    world.until(lambda: outage.hits)
    job.call("hold")
    job.let_polls_pass()
    outage.clear()
    job.call("hold", release=True)
    world.until(lambda: repo.reruns)


@pytest.mark.parametrize("state", ["cancelled", "failure"])
def test_a_superseded_runs_later_job_does_not_count(world, github, repo, launch, state):
    job = launch(*SOLVE, *fix(1)).until_parked()
    with github.lock:
        job.pr.check("build", "success"), job.pr.check("test", state)
        job.pr.check("build", "in_progress", new_run=True, more=True)  # its `test` needs `build`
    job.let_polls_pass()
    assert (repo.reruns, len(job.events("message"))) == ([], 3)
