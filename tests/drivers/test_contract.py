"""The real Claude Code and the scripted agent give the same signals for the same script."""

import signal
import uuid

import pytest

from fleetd.core.signals import (
    Asked,
    Background,
    Engaged,
    Receipt,
    Said,
    SessionLost,
    ToolEnded,
    ToolStarted,
    TurnEnded,
    TurnStarted,
    Usage,
    Withdrawn,
)
from fleetd.protocol.types import Tokens
from tests.drivers.rig import DRIVER, only
from tests.world.script import (
    api_error,
    ask,
    background,
    bash,
    commit,
    gate,
    say,
    stall,
    unsandboxed,
    write_pr,
)
from tests.world.scripted_agent import USD

IDLE = Engaged(False)


def cost(replies):
    tokens = Tokens(1000 * replies, 100 * replies, 200 * replies, 40 * replies)
    return Usage(pytest.approx(USD * replies), tokens)


def test_a_turn(rig):
    rig.script(greet=[bash("echo hello"), bash("echo broken; exit 3"), say("Greeted.")])
    run = rig.start()
    run.write(DRIVER.ask_usage())
    id = run.send("Please greet.")
    seen = run.until(IDLE)
    first, second = (tool.id for tool in only(ToolStarted, seen))
    assert seen == [
        cost(0),
        Engaged(True),
        TurnStarted(rig.session, "api"),
        Receipt(id),
        ToolStarted(first, "Bash: echo hello"),
        ToolEnded(first, "hello"),
        ToolStarted(second, "Bash: echo broken; exit 3"),
        ToolEnded(second, "Exit code 3\nbroken", failed=True),
        Said("Greeted."),
        cost(3),
        TurnEnded("Greeted."),
        IDLE,
    ]


def test_it_commits_and_writes_the_pull_request_unasked(rig):
    _, asked = rig.attempt(commit("src/a b.txt", "it's\n"), write_pr("Title", "Body"))
    assert asked == []
    assert rig.git("ls-files") == "src/a b.txt\n"
    assert rig.git("show", "HEAD:src/a b.txt") == "it's\n"
    assert (rig.worktree / ".fleet/pr.md").read_text() == "Title\n\nBody\n"


def test_a_message_joins_the_turn_at_the_next_tool_result(rig):
    rig.script(first=[gate(rig.root / "open"), say("old plan")], second=[say("new plan")])
    run = rig.start()
    run.send("first")
    run.until(ToolStarted)
    id = run.send("second")
    run.write(DRIVER.ask_usage())
    assert run.until(Usage) == [cost(1)]
    (rig.root / "open").touch()
    assert run.until(IDLE)[1:] == [Receipt(id), Said("new plan"), cost(2), TurnEnded("new plan"), IDLE]


def test_messages_that_meet_no_tool_result_share_the_next_turn(rig):
    rig.script(first=[bash("true"), stall(rig.root / "speak"), say("one")], third=[say("three")])
    run = rig.start()
    run.send("first")
    run.until(ToolEnded)
    run.write(DRIVER.ask_usage())
    run.until(Usage)
    ids = [run.send("second"), run.send("third")]
    run.write(DRIVER.ask_usage())
    run.until(Usage)
    (rig.root / "speak").touch()
    seen = run.until(TurnEnded("three"))
    assert only(Receipt, seen) == [Receipt(id) for id in ids]
    assert only(TurnEnded, seen) == [TurnEnded("one"), TurnEnded("three")]


def test_a_repeated_id_gets_a_receipt_but_no_turn(rig):
    rig.script(count=[say("one"), say("two")])
    run = rig.start()
    id = run.send("count")
    run.until(IDLE)
    run.stop()
    run = rig.start(resume=True)
    run.send("count", id)
    assert run.until(Receipt)[-1] == Receipt(id)
    run.send("go on")
    run.until(TurnEnded)
    assert only(Said, run.seen) == [Said("two")]


def test_a_message_cut_off_before_its_receipt_runs_when_sent_again(rig):
    rig.script(first=[stall(rig.root / "speak"), bash("true"), gate("never"), say("one")])
    run = rig.start()
    run.send("hello")
    run.until(IDLE)
    id = run.send("first")
    run.until(TurnStarted)
    run.stop()
    (rig.root / "speak").touch()
    run = rig.start(resume=True)
    run.send("first", id)
    assert Receipt(id) in run.until(ToolEnded)
    run.until(ToolStarted)
    run.stop()
    run = rig.start(resume=True)
    run.send("go on")
    assert run.until(TurnEnded)[-1] == TurnEnded("one")


@pytest.mark.parametrize("approve", [True, False])
def test_a_command_outside_the_sandbox_waits_for_its_answer(rig, approve):
    (result,), (request,) = rig.attempt(unsandboxed("touch ../outside"), approve=approve)
    assert (request.kind, request.text) == ("permission", "run outside the sandbox: touch ../outside")
    assert (request.rule, request.tool_id) == ("Unsandboxed(touch ../outside)", result.id)
    assert (rig.root / "outside").exists() == approve != result.failed


def test_commands_ask_where_there_is_no_sandbox(rig):
    _, (request,) = rig.attempt(bash("python3 -c 'print(1)'"), sandbox=False)
    assert request.text == "run: python3 -c 'print(1)'"


def test_a_question_gets_an_answer_in_free_text(rig):
    rig.script(choose=[ask("Which database?", "postgres", "mysql")])
    run = rig.start()
    run.send("choose")
    request = run.until(Asked)[-1].request
    assert (request.kind, request.text) == ("question", "Which database? [postgres / mysql]")
    run.write(DRIVER.answer(request, True, "sqlite, please"))
    assert "sqlite, please" in run.until(ToolEnded)[-1].text


@pytest.mark.parametrize(
    ("step", "busy"),
    [(gate("never"), ToolStarted), (stall("never"), TurnStarted), (unsandboxed("touch ../outside"), Asked)],
    ids=["tool", "model", "permission"],
)
def test_an_interrupt_ends_the_turn_but_not_the_run(rig, step, busy):
    rig.script(first=[step], second=[say("still here")])
    run = rig.start()
    id = run.send("first")
    run.until(busy)
    run.write(DRIVER.interrupt())
    run.until(IDLE)
    assert only(TurnEnded, run.seen) == [TurnEnded("", interrupted=True)]
    assert only(Receipt, run.seen) == [Receipt(id)]
    assert only(Withdrawn, run.seen) == [Withdrawn(asked.request.id) for asked in only(Asked, run.seen)]
    assert len(only(ToolEnded, run.seen)) == len(only(ToolStarted, run.seen))
    run.send("second")
    assert run.until(TurnEnded)[-1] == TurnEnded("still here")


def test_an_api_error_fails_the_turn_but_not_the_run(rig):
    rig.script(first=[api_error(500)], second=[say("recovered")])
    run = rig.start()
    run.send("first")
    seen = run.until(TurnEnded)
    assert seen[-1].error.startswith("API Error: 500")
    assert only(Said, seen) == []
    run.send("second")
    assert run.until(TurnEnded)[-1] == TurnEnded("recovered")


def test_the_end_of_a_background_task_starts_a_turn(rig):
    rig.script(serve=[background(gate(rig.root / "open")["input"]["command"]), say("started"), say("ended")])
    run = rig.start()
    run.send("serve")
    assert only(Background, run.until(IDLE)) == [Background(1)]
    (rig.root / "open").touch()
    assert run.until(TurnEnded) == [
        Background(0),
        Engaged(True),
        TurnStarted(rig.session, "api"),
        Said("ended"),
        cost(3),
        TurnEnded("ended"),
    ]


def test_totals_survive_sigterm_and_fall_back_after_sigkill(rig):
    rig.script(talk=[say("said")], work=[bash("true"), gate("never")])
    readings = []
    for text, how in [
        ("talk", signal.SIGTERM),
        ("work", signal.SIGTERM),
        ("work", signal.SIGKILL),
        ("talk", signal.SIGTERM),
    ]:
        run = rig.start(resume=bool(readings))
        run.write(DRIVER.ask_usage())
        run.send(text)
        if text == "work":
            run.until(ToolEnded)
            run.until(ToolStarted)
            run.write(DRIVER.ask_usage())
        run.until(TurnEnded if text == "talk" else Usage)
        readings.append(only(Usage, run.seen))
        assert run.stop(how) == (143 if how == signal.SIGTERM else -how)
    assert readings == [[cost(0), cost(1)], [cost(1), cost(3)], [cost(3), cost(5)], [cost(3), cost(4)]]


def test_resuming_an_unknown_session(rig):
    run = rig.start(resume=True, session=str(uuid.uuid4()))
    assert run.until(SessionLost) == [SessionLost()]
    assert run.process.wait(30) == 1


def test_a_malformed_line_is_fatal(rig):
    run = rig.start()
    run.write(b'{"type":"us\n')
    assert run.process.wait(30) == 1
