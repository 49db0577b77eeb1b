"""A pull request's whole life with the real Claude Code, while the daemon is killed at every step."""

import json
from contextlib import contextmanager

from tests.daemon.jobs import SOLVE
from tests.world.script import bash, commit, say, stall

ERROR, REMARK, CONFLICT = "expected 3 pages, got 4", "Name it better", "cannot be merged into `main`"
REPLY = bash("printf 'Both are done.\\n\\n## Thread 1\\nRenamed.\\n' > .fleet/reply.md")
REBASE = bash(
    "git rebase origin/main || { echo both > fix.txt; git add -A; GIT_EDITOR=true git rebase --continue; }"
)
TURNS = {
    ERROR: [commit("paging.txt", "3 pages"), say("CI is fixed")],
    REMARK: [commit("paging.txt", "renamed"), REPLY, say("the review is met")],
    CONFLICT: [REBASE, say("rebased")],
}
PUSH = "POST /acme/api.git/git-receive-pack"


@contextmanager
def answers_lost(world, *writes):
    """GitHub does each of these in turn, and the daemon is killed before it hears so."""
    holds = [world.github.hold(write, after=True) for write in writes]
    yield
    for hold in holds:
        world.ctl("daemon", "start")
        world.until(lambda hold=hold: hold.calls, hold.match)
        world.kill_daemon()
        hold.release()


def wake(job, model, words):
    """The daemon is down, and has news to find. It is killed at the wake, and again in the turn."""
    world, before = job.world, len(model.requests)
    go = world.root / f"go-{before}"
    world.script({words: [stall(go), *TURNS[words]]})
    assert world.daemon_pid() is None
    world.ctl("daemon", "start")
    world.until(lambda: job["pid"], "the wake")
    world.kill_daemon()
    world.ctl("daemon", "start")
    world.until(lambda: words in json.dumps(model.requests[-1]["messages"]), "the model to have the news")
    world.kill_daemon()
    go.touch()
    world.until(lambda: len(model.requests) >= before + len(TURNS[words]), "its work, with no daemon")


def kill_once_parked(job):
    job.ctl("wait", "--for", "parked")
    job.until("parked", "ci")
    job.world.kill_daemon()


def test_red_ci_a_review_and_a_conflict_end_in_one_merge(world, github, model, repo, launch):
    world.configure(repos={"acme/api": {"auto_merge": True, "ci_grace": "0s"}})
    repo.on_push = lambda pr: pr.check("test", "in_progress")
    with answers_lost(world, PUSH, "POST /repos/acme/api/pulls"):
        job = launch(*SOLVE, body="The orders page repeats rows.")
    (pr,) = repo.pulls

    kill_once_parked(job)
    pr.check("test", "failure", log=f"##[group]Run pytest\nE   AssertionError: {ERROR}\n##[error]Exit 1")
    with answers_lost(world, PUSH):
        wake(job, model, ERROR)

    kill_once_parked(job)
    pr.review(comments=[("paging.txt", 1, REMARK)])
    with answers_lost(world, PUSH, "mutation Reply", f"POST /repos/acme/api/issues/{pr.number}/comments"):
        wake(job, model, REMARK)

    kill_once_parked(job)
    repo.commit("main", {"fix.txt": "theirs"})
    with answers_lost(world, PUSH):
        wake(job, model, CONFLICT)

    kill_once_parked(job)
    with answers_lost(world, "mutation Merge"):
        pr.check("test", "success")
    job.ctl("wait")

    agent = job.status()
    assert (agent["state"], agent["reason"], job.issue.state) == ("done", "merged", "CLOSED")
    assert (pr.merged_as.via, pr.merged_as.checks) == ("api", {"test": "SUCCESS"})
    assert (repo.read("main", "fix.txt"), repo.read("main", "paging.txt")) == ("both\n", "renamed")

    conversation = json.dumps(model.requests[-1]["messages"])
    told = ["The orders page repeats rows.", *TURNS]
    assert [conversation.count(words) for words in told] == [1, 1, 1, 1]
    assert sorted(told, key=conversation.index) == told
    assert job.output("text") == ["ready", "CI is fixed", "the review is met", "rebased"]
    assert len(model.requests) == len(SOLVE) + sum(map(len, TURNS.values()))

    (thread,) = pr.threads
    said = [comment.body.partition("\n")[0] for comment in (*thread.comments, *pr.comments)]
    assert said == [REMARK, "Renamed.", "Both are done."]
    assert repo.pulls == [pr]
    assert len(github.calls_to("POST /repos/acme/api/pulls")) == len(github.calls_to("mutation Merge")) == 1
