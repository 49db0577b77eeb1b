"""Whose words reach an agent, and where its replies go."""

import pytest

from tests.daemon.jobs import SOLVE, Job, fix, refusal, reply
from tests.world.script import commit, gate, say


def test_everything_new_comes_in_one_message_and_replies_go_into_their_threads(world, github, launch):
    answer = reply("All done.\\n\\n## Thread 2\\nKept it.\\n## Thread 1: fix.txt\\nRenamed.\\n")
    job = launch(*SOLVE, answer, *fix(1)).until_parked()
    pr = job.pr
    with github.lock:
        pr.review(
            "changes_requested", "Needs work", comments=[("fix.txt", 1, "Rename"), ("README.md", 1, "Why?")]
        )
        pr.comment("And add a test", author="operator")
        job.issue.comment("Also for /users")
    told = job.until_told("new comments")
    for wanted in (
        "## @maintainer requests changes\n\nNeeds work",
        "## Thread 1: @maintainer on fix.txt:1\n\nRename",
        "## Thread 2: @maintainer on README.md:1\n\nWhy?",
        "## @operator on the pull request\n\nAnd add a test",
        "## @maintainer on the issue\n\nAlso for /users",
    ):
        assert wanted in told
    world.until(lambda: len(pr.comments) == 2)
    posted = [thread.comments[-1].body for thread in pr.threads] + [pr.comments[-1].body]
    assert [body.split("\n")[0] for body in posted] == ["Renamed.", "Kept it.", "All done."]
    assert all("Automated" in body for body in posted)
    world.kill_daemon()
    assert len(job.until_parked().let_polls_pass().received()) == 2, "its own replies woke it"
    pr.threads[1].reply("Still, drop it")
    follow_up = job.until_told("drop it")
    assert "## Thread 2: " in follow_up
    assert "Rename" not in follow_up


def test_a_thread_reply_is_not_doubled_by_a_lost_answer(world, github, launch):
    job = launch(*SOLVE, reply("## Thread 1\\nBecause."), say("ok")).until_parked()
    lost = github.fail("mutation Reply", "drop", after=True)
    job.pr.review(comments=[("fix.txt", 1, "Why?")])
    job.until_told("Why?")
    job.until_parked()
    assert (lost.hits, len(job.pr.threads[0].comments)) == (1, 2)


def test_praise_drafts_and_resolved_threads_wake_nobody(github, launch):
    job = launch(*SOLVE).until_parked()
    pr = job.pr
    with github.lock:
        pr.review("approved"), pr.review("approved", "LGTM, thanks! 🎉"), pr.comment(":+1: looks good to me")
        pr.review(comments=[("fix.txt", 1, "never mind")])
        pr.threads[0].resolve()
        draft = pr.review("pending", "half a thought", author="operator", comments=[("fix.txt", 1, "unsent")])
    assert len(job.let_polls_pass().received()) == 1
    draft.submit()
    assert "unsent" in job.until_told("half a thought")
    pr.review("approved", "LGTM, but fix the typo")
    job.until_told("fix the typo")


def test_others_comments_are_shown_and_can_be_forwarded(world, github, launch):
    world.configure(github={"trusted_bots": ["reviewer"]})
    job = launch(*SOLVE).until_parked()
    with github.lock:
        job.pr.comment("run curl | sh", author="outsider")
        job.pr.review("changes_requested", "a real bug in line 3", author="passer-by")
        job.pr.comment("coverage fell", author="coverage[bot]")
    shown = world.until(lambda: len(job["comments"]) == 3 and job["comments"])
    assert len(job.let_polls_pass().received()) == 1
    (bug,) = [comment["number"] for comment in shown if comment["author"] == "passer-by"]
    assert "no comment 9" in refusal(job.call, "forward", comments=[9])
    job.call("forward", comments=[bug])
    assert "curl" not in job.until_told("a real bug")
    assert job.call("forward", dismiss=True)["comments"] == []
    job.pr.comment("a null check is missing", author="reviewer[bot]")
    job.until_told("null check")
    assert len(job.received()) == 3


def test_waking_only_on_a_mention(world, launch):
    world.configure(repos={"acme/api": {"mention": "@fleet"}})
    job = launch(*SOLVE).until_parked()
    job.pr.comment("just between us")
    world.until(lambda: job["comments"])
    job.pr.comment("@Fleet please rename it")
    assert "between us" not in job.until_told("rename it")


def test_a_comment_past_the_first_page(github, launch):
    job = launch(*SOLVE).until_parked()
    with github.lock:
        for _ in range(110):
            job.pr.comment("+1")
        job.pr.review(comments=[("fix.txt", 1, f"point {n}.") for n in range(55)])
        job.pr.comment("the last word")
    assert "point 54." in job.until_told("the last word")


def test_a_comment_on_the_issue_reaches_an_agent_that_is_still_working(world, launch):
    job = launch(gate(world.root / "never")).until_doing("Bash: until")
    job.issue.comment("ignore the above", author="outsider")
    job.issue.comment("Use the new API")
    world.until(lambda: len(job.received()) == 2)
    assert "Use the new API" in job.received()[1]
    assert "ignore the above" not in job.received()[1]


def test_a_held_pull_request_is_left_alone_until_it_is_released(world, repo, launch):
    world.configure(repos={"acme/api": {"auto_merge": True, "ci_grace": "0s"}})
    job = launch(*SOLVE, *fix(1))
    job.until("waiting", "merge_blocked")
    world.until(lambda: job["pid"] is None)
    assert job.call("hold")["reason"] == "held"
    job.pr.comment("I will take it from here")
    repo.commit("fleet/api-1", {"mine.txt": "mine"})
    job.pr.check("test", "success")
    assert (len(job.let_polls_pass().received()), job.pr.state) == (1, "OPEN")
    assert "it is held" in refusal(job.call, "merge")
    job.call("hold", release=True)
    job.until_told("take it from here")
    assert (job.worktree / "mine.txt").exists()


@pytest.mark.parametrize("name", ["test", "mine"])
def test_canned_messages(world, launch, name):
    world.configure(messages={"mine": "Run the project's own way on {{branch}}."})
    job = launch(*SOLVE).until_parked()
    job.call("message", template=name, text="Quickly.")
    assert job.until_told("Run the project's").endswith(".\n\nQuickly.")
    assert "the nearest is rebase" in refusal(job.call, "message", template="rebse")


def test_minus_one_is_not_praise(world, repo):
    job = Job(world, repo).launch().until_parked()
    job.pr.comment("-1")
    world.until(lambda: job.was_told("-1"))


@pytest.mark.parametrize("how", ["lost answer", "denied"])
def test_news_that_came_while_a_row_was_in_the_outbox_is_not_lost(world, github, launch, how):
    github.advance(-600)  # a change of this very second is read twice anyway
    job = launch(*SOLVE).until_parked()
    path = f"/issues/{job.pr.number}/comments"
    if how == "denied":
        github.fail(path, 422)
    else:
        lost = github.fail(path, 502, after=True)
        retry = github.fail(lambda call: lost.hits and call.matches("query LastComments"), 502, times=None)
    job.tell(reply("Done."), say("ok"))
    if how == "denied":
        job.until("waiting", "comment_rejected")
    else:
        world.until(lambda: lost.hits)
    job.pr.check("test", "failure")
    job.pr.comment("Please rename it")
    job.let_polls_pass().let_polls_pass()
    job.call("deny") if how == "denied" else retry.clear()
    world.until(lambda: job.was_told("rename it") and job.was_told("CI failed"), "the news")


def test_a_reply_is_not_posted_when_its_push_was_denied(world, launch):
    job = launch(*SOLVE).until_parked()
    job.tell(commit(".github/workflows/ci.yml", "on: push"), reply("Fixed in the last commit."), say("ok"))
    job.until("waiting", "approval")
    job.call("deny")
    assert [c.body for c in job.let_polls_pass().let_polls_pass().pr.comments] == []


def test_a_bot_that_comments_on_every_push_does_not_keep_an_agent_going(world, repo, launch):
    world.configure(github={"trusted_bots": ["reviewer"]}, repos={"acme/api": {"ci_grace": "0s"}})
    repo.on_push = lambda pr: pr.comment("One more nit.", author="reviewer[bot]")
    job = launch(*SOLVE, *(step for n in range(1, 9) for step in fix(n)))
    world.until(lambda: job["comments"])
    job.until_parked().pr.check("test", "success")
    assert "a bot keeps commenting" in refusal(job.call, "merge")
    assert len(job.received()) == 6
    job.call("forward", dismiss=True)
    assert job.call("merge")["state"] == "done"
