"""From a turn's end to a merged pull request."""

import pytest

from tests.daemon.jobs import SOLVE, Job, refusal
from tests.world.script import bash, commit, gate, say, write_pr

WORKFLOW = ".github/workflows/ci.yml"


def leave(name, text):
    return bash(f"echo '{text}' > .fleet/{name}.md")


def test_issue_in_pull_request_out(repo, launch):
    job = launch(*SOLVE).until_parked()
    pr = job.pr
    assert (pr.title, pr.body, pr.is_draft) == ("Fix the thing", "It was broken.\n\nCloses #1", False)
    assert repo.read("fleet/api-1", ".fleet/pr.md") is None
    job.tell(commit("more.txt", "more"), leave("reply", "Added more."), say("ok"))
    job.world.until(lambda: pr.comments)
    job.until_parked().tell(say("nothing new"))
    job.until_parked()
    assert repo.log("main..fleet/api-1") == ["Change more.txt", "Change fix.txt"]
    assert [comment.body.split("\n")[0] for comment in pr.comments] == ["Added more."]
    pr.merge(delete_branch=True)
    assert job.until("done", "merged")["pr"]["state"] == "merged"
    assert "stopped" not in job.states()


def test_ci_is_reported_as_it_is(world, launch):
    job = launch(*SOLVE).until_parked()
    assert job["pr"]["ci"] == "none"
    job.pr.check("lint", "success")
    job.pr.check("test", "in_progress")
    job.until_doing("waiting for CI (1 of 2 done)")
    job.pr.check("test", "failure")
    world.until(lambda: job["pr"]["ci"] == "failing")
    job.pr.check("test", "success")  # the failed run stays in the rollup
    world.until(lambda: job["pr"]["ci"] == "passing")


@pytest.mark.parametrize(
    ("steps", "reminder"),
    [((SOLVE[0], SOLVE[1], bash("echo x > stray.txt")), "stray.txt"), ((SOLVE[0],), "no `.fleet/pr.md`")],
)
def test_unready_work_gets_one_reminder_and_then_waits(repo, launch, steps, reminder):
    job = launch(*steps, say("finished"))
    job.until("waiting", "unpublished")
    (_, told) = job.received()
    assert reminder in told
    assert repo.branches() == ["main"]
    job.tell(bash("rm -f stray.txt"), SOLVE[1], say("now"))
    job.until_parked()


def test_a_report_is_done_and_nothing_is_a_question(launch):
    reporter, asker = launch(leave("report", "A duplicate."), say("bye")), launch(say("Which API?"))
    assert reporter.until("done", "report")["report"] == "A duplicate.\n"
    assert asker.until("waiting", "question")["ask"] == {
        "kind": "question",
        "text": "Which API?",
        "rule": None,
    }


def test_a_draft(world, launch):
    world.configure(repos={"acme/api": {"publish": "draft"}})
    assert launch(*SOLVE).until_parked().pr.is_draft


@pytest.mark.parametrize("why", ["ask", "outsider", WORKFLOW])
def test_a_push_that_needs_approval(world, repo, launch, why):
    world.configure(repos={"acme/api": {"publish": "ask" if why == "ask" else "ready"}})
    first = [commit(WORKFLOW, "on: push")] if why == WORKFLOW else []
    job = launch(*first, *SOLVE, author="outsider" if why == "outsider" else "maintainer")
    assert why in job.until("waiting", "approval")["now"]
    assert (job["ask"]["kind"], repo.branches()) == ("push", ["main"])
    assert "one at a time" in refusal(job.call, "approve", always=True)
    job.call("approve")
    job.until_parked().tell(commit("b.txt", "b"), say("ok"))
    world.until(lambda: repo.read("fleet/api-1", "b.txt"))
    job.tell(commit(WORKFLOW, "on: fork"), say("ok"))
    job.until("waiting", "approval")


def test_a_denied_push_stays_here_and_a_later_one_asks_again(repo, launch):
    job = launch(*SOLVE, author="outsider")
    job.until("waiting", "approval")
    assert job.call("deny")["reason"] == "unpublished"
    job.tell(commit("fix.txt", "better"), say("ok"))
    job.until("waiting", "approval")
    assert repo.branches() == ["main"]
    job.call("approve")
    assert job.until_parked().pr.title == "Fix the thing"
    assert repo.read("fleet/api-1", "fix.txt") == "better"


def test_a_copied_secret_waits(world, github):
    repo = github.repo("acme/api", files={".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    checkout = world.checkout(repo)
    (checkout / ".env").write_text("KEY=sk-0123456789abcdef0123\n")
    world.call("repo.add", path=str(checkout))
    job = Job(world, repo, [bash("cp .env settings.txt"), *SOLVE]).launch()
    assert "copied secret: settings.txt" in job.until("waiting", "approval")["now"]


def test_a_refused_push_waits_with_gits_words_and_approve_tries_again(repo, launch):
    repo.reject_pushes("commits must be signed")
    job = launch(*SOLVE)
    assert "commits must be signed" in job.until("waiting", "push_rejected")["ask"]["text"]
    repo.reject_pushes(None)
    job.call("approve")
    job.until_parked()


def test_an_amended_commit_is_forced_but_never_over_a_persons(world, repo, launch):
    job = launch(*SOLVE).until_parked()
    job.tell(bash("git commit -q --amend -m Reworded"), say("ok"))
    world.until(lambda: repo.log("main..fleet/api-1") == ["Reworded"])
    job.until_parked()
    theirs = repo.commit("fleet/api-1", {"theirs.txt": "x"})
    job.tell(bash("git commit -q --amend -m Again"), say("ok"))
    job.until("waiting")
    assert repo.sha("fleet/api-1") == theirs


def test_a_branch_name_that_is_taken(repo, launch):
    theirs = repo.commit("fleet/api-1", {"old.txt": "x"})
    job = launch(*SOLVE).until_parked()
    assert job["branch"] == job.pr.head_ref_name == "fleet/api-1-2"
    assert repo.sha("fleet/api-1") == theirs


@pytest.mark.parametrize("kind", [502, "drop", "garbage"])
def test_a_lost_answer_doubles_neither_the_pull_request_nor_a_comment(world, github, repo, launch, kind):
    faults = [github.fail(f"POST /repos/acme/api/{path}", kind, after=True) for path in ("pulls", "issues")]
    job = launch(leave("reply", "Note."), *SOLVE).until_parked()
    assert [fault.hits for fault in faults] == [1, 1]
    assert (len(repo.pulls), len(job.pr.comments)) == (1, 1)


@pytest.mark.parametrize("kind", ["rate_limit", "secondary", "secondary_429"])
def test_a_rate_limit_delays_the_pull_request(github, launch, kind):
    github.fail("POST /repos/acme/api/pulls", kind)
    job = launch(*SOLVE).until_parked()
    assert any("rate limit" in note["text"] for note in job.events("note"))


def test_an_outage_is_shown_and_publishing_goes_on_after_it(world, github, launch):
    job = launch(gate(world.root / "go"), *SOLVE).until_doing("Bash: until")
    github.down = True
    (world.root / "go").touch()
    job.until_doing("will try again").until("parked", "publish")
    world.until(lambda: world.call("daemon.status")["problems"])
    github.down = False
    job.until_parked()
    world.until(lambda: not world.call("daemon.status")["problems"])


def test_without_push_access_it_publishes_through_a_fork(world, github, launch):
    repo = github.repo("upstream/lib", permission=None)
    repo.slow_forks = True
    job = launch(*SOLVE, repo=repo, author="operator").until_doing("is not ready")
    fork = repo.fork_of("operator")
    fork.ready = True
    assert job.until_parked().pr.head_repository is fork
    assert repo.branches() == ["main"]
    job.pr.merge()
    job.until("done")
    assert not job.clean()["kept"]
    assert fork.branches() == ["main"]


def test_a_pull_request_that_a_person_opened_from_the_branch_is_adopted(world, repo, launch):
    job = launch(SOLVE[0], gate(world.root / "go"), say("over")).until_doing("Bash: until")
    world.git(job.worktree, "push", repo.git_url, "HEAD:refs/heads/fleet/api-1")
    theirs = repo.open_pull("fleet/api-1")
    (world.root / "go").touch()
    assert job.until_parked().pr is theirs
    assert len(job.received()) == 1


def test_a_renamed_repository(world, repo, launch):
    job = launch(gate(world.root / "go"), *SOLVE).until_doing("Bash: until")
    repo.rename("acme/service")
    (world.root / "go").touch()
    job.until_parked().pr.merge()
    job.until("done")


def test_a_closed_pull_request_stops_the_agent_and_a_restart_opens_another(repo, launch):
    job = launch(*SOLVE, write_pr("Second try", ""), say("ok")).until_parked()
    job.pr.close()
    job.until("stopped", "pr_closed")
    job.call("restart")
    job.world.until(lambda: len(repo.pulls) == 2)
    assert job.until_parked().pr.title == "Second try"


def test_a_closed_issue_stops_the_agent_and_a_later_merge_still_counts(launch):
    job = launch(*SOLVE).until_parked()
    job.issue.close()
    job.until("stopped", "issue_closed")
    job.pr.merge()
    job.until("done")


@pytest.mark.parametrize("left", [commit("late.txt", "late"), bash("echo x > late.txt")])
def test_a_merge_with_work_left_behind_is_not_done(world, launch, left):
    job = launch(*SOLVE).until_parked()
    job.tell(left, gate(world.root / "go"), say("ok"))
    job.until_doing("Bash: until").pr.merge()
    world.until(lambda: job["pr"]["state"] == "merged")
    assert job["state"] == "running"
    (world.root / "go").touch()
    assert "was merged, but" in job.until("waiting", "unpublished")["now"]


def test_a_merge_with_a_persons_commit_on_top_is_done(world, repo, launch):
    world.configure(github={"poll_interval": "1h"})
    job = launch(*SOLVE).until_parked()
    job.tell(commit("b.txt", "b"), say("ok"))
    world.until(lambda: repo.read("fleet/api-1", "b.txt"))
    repo.commit("fleet/api-1", {"b.txt": "polished"})
    job.until_parked().pr.merge(delete_branch=True)
    world.configure(github={"poll_interval": "100ms"})
    job.until("done")


def test_commits_are_signed_at_publishing(world, repo, launch):
    key = world.home / "key"
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    for setting in (("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "true")):
        world.git(world.home, "config", "--global", *setting)
    job = launch(*SOLVE).until_parked()
    assert "SSH SIGNATURE" in repo.git.text("cat-file", "commit", "fleet/api-1")
    job.pr.merge()
    job.until("done")
    assert not job.clean()["kept"]


def test_a_deleted_issue_stops_the_agent(launch):
    job = launch(*SOLVE).until_parked()
    job.issue.delete()
    job.until("stopped", "issue_closed")


def test_a_reopened_pull_request_is_seen_and_a_restart_goes_on_with_it(world, repo, launch):
    job = launch(*SOLVE).until_parked()
    job.pr.close()
    job.until("stopped", "pr_closed")
    job.pr.reopen()
    world.until(lambda: job["pr"]["state"] == "open")
    job.call("restart")
    assert (job.until_parked().was_told("was closed"), len(repo.pulls)) == (False, 1)
