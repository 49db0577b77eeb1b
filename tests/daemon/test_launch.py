"""Launching: what is checked first, what the agent is given, and what a failure leaves."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon.jobs import SOLVE, Job, alive, refusal
from tests.world.script import SCRIPTED_AGENT, bash, crash, gate, say


def test_the_prompt_has_the_issue_and_only_trusted_comments(world, repo):
    world.configure(github={"trusted_bots": ["Triage[bot]"]})
    repo.collaborators |= {"writer": "write", "reader": "triage"}
    job = Job(world, repo, title="Pagination {{repo}} $HOME", body="/clear it is off by one")
    for author in ("writer", "reader", "outsider", "triage[bot]", "other[bot]", None):
        job.issue.comment(f"words of {author}", author=author)
    job.issue.comment("hidden as spam", minimized=True)
    for number in range(120):
        job.issue.comment(f"detail {number}.")
    (prompt,) = job.launch().until_parked().received()
    for wanted in ("Pagination {{repo}} $HOME", "off by one", "of writer", "of triage[bot]", "detail 119."):
        assert wanted in prompt
    for unwanted in ("of reader", "of outsider", "of other", "of None", "spam"):
        assert unwanted not in prompt


def test_a_repository_has_its_own_prompt_and_still_gets_the_instructions(world, launch):
    world.configure(repos={"Acme/API": {"prompt": "Be brief about {{ title }}. {{body}}"}})
    (prompt,) = launch(*SOLVE, title="caching").until_parked().received()
    assert prompt.startswith("Be brief about caching.")
    assert ".fleet/pr.md" in prompt


def test_it_starts_from_the_real_default_branch_as_it_is_now(github, launch):
    repo = github.repo("acme/old", default_branch="trunk")
    launch(*SOLVE, repo=repo).until_parked()
    repo.commit("trunk", {"new.txt": "new"})
    job = launch(*SOLVE, repo=repo).until_parked()
    assert (job.worktree / "new.txt").exists()
    assert job.pr.base_ref_name == "trunk"


def test_a_configured_base(world, repo, launch):
    repo.commit("develop", {"next.txt": "next"})
    world.configure(repos={"acme/api": {"base": "develop"}})
    job = launch(*SOLVE).until_parked()
    assert (job.worktree / "next.txt").exists()
    assert job.pr.base_ref_name == "develop"


@pytest.mark.parametrize(
    "form",
    ["ACME/Api#1", " acme/api#1 ", "{url}/issues/1/", "{url}/issues/1#issuecomment-5", "{url}/issues/1?x=1"],
)
def test_references_as_people_write_them(world, repo, form):
    Job(world, repo)
    agent = world.call("agent.launch", ref=form.format(url=repo.url))
    assert (agent["name"], agent["repo"], agent["issue"]) == ("api-1", "acme/api", 1)


def test_a_wrong_reference_is_named_and_stores_nothing(world, github, repo):
    repo.issue(1).close()
    repo.commit("topic", {"a": "a"})
    repo.open_pull("topic")
    github.repo("acme/empty", files={}).issue(1)
    for ref, words in {
        "acme/api": "is not an issue",
        "acme/api#0": "is not an issue",
        "../../etc#1": "is not an issue",
        "7": "not clear which repository",
        "acme/api#1": "is closed",
        "acme/api#2": "is a pull request",
        "acme/api#99": "has no issue #99",
        "acme/nope#1": "has no repository acme/nope",
        "acme/empty#1": "is empty",
        "https://github.example/acme/api/issues/1": "github.api_url",
    }.items():
        assert words in refusal(world.call, "agent.launch", ref=ref)
    assert world.call("agent.list", all=True) == []


def test_a_missing_program_profile_or_identity_is_refused_before_anything_starts(world, repo):
    job = Job(world, repo)
    (world.home / ".gitconfig").unlink()
    assert "the nearest is claude" in refusal(job.launch, profile="claud")
    world.configure(profiles={"gone": {"command": ["no-such-agent"]}})
    assert "'no-such-agent' was not found" in refusal(job.launch, profile="gone")
    assert "user.name" in refusal(job.launch)
    assert world.call("agent.list", all=True) == []


def test_a_missing_token_then_a_token_command(world, github, repo):
    job = Job(world, repo)
    world.start_daemon(env={"GH_TOKEN": None})
    assert "no GitHub token" in refusal(job.launch)
    world.configure(github={"token_command": "echo wrong"})
    assert "refused the token" in refusal(job.launch)
    world.configure(github={"token_command": f"echo {github.token}"})
    job.launch().until_parked()


def test_enterprise_server(world, github, launch):
    world.configure(github={"api_url": github.enterprise_url + "/"})
    world.start_daemon(env={"GH_TOKEN": "for-another-host", "GH_ENTERPRISE_TOKEN": github.token})
    job = launch(*SOLVE).until_parked()
    job.pr.merge()
    job.until("done")
    assert all(call.target.startswith("/api/") for call in github.calls if call.api != "git")


def test_the_same_issue_at_once_is_one_agent_and_the_same_number_elsewhere_is_another(world, github, repo):
    other = github.repo("other/api")
    jobs = [Job(world, repo), Job(world, other)]
    world.start_daemon()
    with ThreadPoolExecutor(8) as pool:
        names = list(pool.map(lambda _: world.call("agent.launch", ref="acme/api#1")["name"], range(8)))
    assert names == ["api-1"] * 8
    assert [job.launch().until_parked().name for job in jobs] == ["api-1", "other-api-1"]
    assert (len(repo.pulls), len(other.pulls)) == (1, 1)
    assert "api-1, other-api-1" in refusal(world.agent, "1")
    assert world.agent("other/api#1")["name"] == world.agent("oth")["name"] == "other-api-1"
    assert world.agent(repo.pulls[0].url)["name"] == "api-1"


def test_launching_inside_a_checkout_copies_ignored_files_and_never_pushes_them(world, github):
    repo = github.repo("acme/api", files={".gitignore": ".env\n"})
    checkout = world.checkout(repo, world.home / "my code")
    (checkout / ".env").write_text("KEY=a-long-secret-value-1234\n")
    world.configure(repos={"acme/api": {"copy": [".env"]}})
    job = Job(world, repo)
    job.name = world.call("agent.launch", ref="1", cwd=str(checkout))["name"]
    job.until_parked()
    assert (job.worktree / ".env").read_text() == "KEY=a-long-secret-value-1234\n"
    assert repo.read(job["branch"], ".env") is None
    assert world.call("repo.list")[0]["checkout"] == str(checkout)
    outsiders = Job(world, repo, [say("hm")], author="outsider").launch()
    outsiders.until("waiting")
    assert not (outsiders.worktree / ".env").exists()


def test_the_environment_is_an_allow_list_with_ports_of_its_own(world, github, launch):
    world.configure(
        profiles={"claude": {"pass_env": ["WANTED_*", "GH_*"]}},
        repos={"acme/api": {"env": {"DB": "test_{{slug}}:{{port}}"}, "setup": "env > .fleet/setup-env"}},
    )
    world.start_daemon(env={"WANTED_A": "yes", "PRIVATE": "no"})
    jobs = [launch(bash("env > .fleet/env"), say("done")) for _ in range(2)]
    for job, port in zip(jobs, (20000, 20010), strict=True):
        assert job.until("waiting")["ports"] == [port, port + 9]
        agent, setup = ((job.worktree / ".fleet" / name).read_text() for name in ("env", "setup-env"))
        for env in (agent, setup):
            assert {f"DB=test_api_{job.issue.number}:{port}", f"FLEET_PORT={port}", "WANTED_A=yes"} <= set(
                env.split()
            )
            assert github.token not in env
            assert "PRIVATE" not in env
        assert "ANTHROPIC_API_KEY" in agent
        assert "ANTHROPIC_API_KEY" not in setup


def test_a_long_setup_is_no_failed_launch(world, launch):
    world.configure(launch_timeout="3s", repos={"acme/api": {"setup": "sleep 3.5"}})
    launch(*SOLVE).until_doing("running setup").until_parked()


@pytest.mark.parametrize(
    ("setup", "words"),
    [("echo no compiler; exit 3", "status 3: no compiler"), ("sleep 60", "setup_timeout (1s)")],
)
def test_a_failed_setup_is_rolled_back_and_the_next_try_works(world, launch, setup, words):
    torn_down = world.root / "torn-down"
    world.configure(
        repos={"acme/api": {"setup": setup, "setup_timeout": "1s", "teardown": f"touch {torn_down}"}}
    )
    job = launch(*SOLVE)
    failed = job.until("failed", "launch")
    assert words in failed["now"]
    assert (failed["worktree"], failed["ports"]) == (None, None)
    assert torn_down.exists()
    assert not list((world.fleet_home / "data/agents").iterdir())
    world.configure(repos={"acme/api": {"setup": None}})
    assert job.launch().until_parked().name == "api-1"
    assert len(job.received()) == 1


def test_a_program_that_dies_at_once_fails_with_its_own_words(world, launch):
    world.configure(profiles={"claude": {"command": ["sh", "-c", "echo please log in >&2; exit 7"]}})
    job = launch(*SOLVE)
    assert job.until("failed", "crashed")["now"] == "the agent program exited with status 7: please log in"
    world.configure(profiles={"claude": {"command": SCRIPTED_AGENT}})
    job.launch().until_parked()


def test_a_program_that_never_speaks_times_out(world, launch):
    mute = [sys.executable, "-c", "import time; time.sleep(99)"]
    world.configure(launch_timeout="2s", profiles={"claude": {"command": mute}})
    job = launch(*SOLVE)
    job.until("failed", "launch_timeout")
    assert [process.pid for process in world.processes()] == [world.daemon_pid()]


def test_launching_a_failed_agent_again_keeps_its_work(world, launch):
    world.configure(max_restarts=0)
    job = launch(SOLVE[0], crash(1), *SOLVE[1:])
    job.until("failed", "crashed")
    assert job.launch().until_parked().repo.read(job["branch"], "fix.txt") == "fixed"


def test_an_outage_keeps_a_launch_in_the_queue(world, github, launch):
    outage = github.fail("upload-pack", 503, times=None)
    job = launch(*SOLVE)
    job.until("queued", "github")
    outage.clear()
    job.until_parked()


def test_stopping_during_setup_ends_it(world, launch):
    pid = world.root / "pid"
    world.configure(repos={"acme/api": {"setup": f"echo $$ > {pid}; sleep 99"}})
    job = launch(gate("never"))
    world.until(lambda: pid.exists() and pid.read_text())
    assert job.call("stop")["state"] == "stopped"
    assert not alive(int(pid.read_text()))


def test_without_a_sandbox_launch_says_what_to_install(world, repo):
    world.configure(github={"poll_interval": "1h"})
    bare = world.root / "bin"
    bare.mkdir()
    (bare / "git").symlink_to(world.run("sh", "-c", "command -v git").stdout.strip())
    world.start_daemon(env={"PATH": str(bare)})
    (note,) = Job(world, repo).launch()["notes"]
    assert "install bubblewrap and socat" in note


def test_a_git_outage_costs_no_call_for_each_queued_agent(world, github, repo):
    world.configure(max_agents=1)
    outage = github.fail(lambda call: call.api == "git", 503, times=None)
    world.call("agent.launch_all", refs=[repo.issue().ref for _ in range(20)])
    world.until(lambda: outage.hits >= 3)
    assert {event["agent"] for event in world.events(kind="state") if event["state"] == "launching"} == {
        "api-1"
    }


def test_the_name_for_another_issue_is_no_prefix_to_act_on(world, launch):
    launch(gate("never"), number=77)
    assert world.agent("api-7")["name"] == "api-77"
    assert "no agent 'api-7'" in refusal(world.call, "agent.stop", agent="api-7")
    assert world.call("agent.stop", agent="ap")["state"] == "stopped"


def test_copy_with_no_checkout_is_said_at_launch(world, launch):
    world.configure(repos={"acme/api": {"copy": [".env"]}})
    assert "fleetctl repo add" in launch(*SOLVE)["notes"][0]
