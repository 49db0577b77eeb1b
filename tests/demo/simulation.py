"""Set the stage in a world: two repositories, the agents' script, CI and a maintainer."""

import threading
from contextlib import contextmanager

from tests.demo.stories import PROGRAMS, STORIES

SLOTS = 4
_JOBS = ("lint", "test", "build")
_REVIEW_BEATS = 2
_AUTOMATIC = "acme/api"


def stage(world, beat):
    """Return the issues to launch. A step of an agent, of CI or of the maintainer takes `beat` seconds."""
    issues = {}
    for project in {story.project for story in STORIES}:
        stories = [story for story in STORIES if story.project == project]
        repo = world.github.repo(f"acme/{project}", {story.path: "\n" for story in stories})
        for story in stories:
            issues[story.name] = repo.issue(story.number, story.title, story.body, story.author)
    world.script({story.title: story.steps() for story in STORIES})
    world.configure(
        max_agents=SLOTS,
        github={"poll_interval": max(beat / 3, 0.1)},
        repos={_AUTOMATIC: {"auto_merge": True, "ci_grace": f"{beat * 2:f}s"}},
        profiles={"claude": {"env": {"DEMO_BEAT": f"{beat:f}"}}},
    )
    programs = {name: f"sleep {beat * 2:f}; echo '{words}'" for name, words in PROGRAMS.items()}
    # The scripted agent uses no sandbox, but on a machine without one the daemon has every command ask.
    _install(world, programs | {"bwrap": "", "socat": ""})
    return [issues[story.name].ref for story in STORIES]


def _install(world, programs):
    folder = world.root / "bin"
    folder.mkdir()
    for name, body in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    world.env["PATH"] = f"{folder}:{world.env['PATH']}"


@contextmanager
def upstream(github, beat):
    """Meanwhile CI checks each commit. In acme/web the maintainer then reviews it, and merges it."""
    over, reviews = threading.Event(), {}

    def play():
        while not over.wait(beat):
            with github.lock:
                for pull in [pull for repo in github.repos.values() for pull in repo.pulls]:
                    if pull.state == "OPEN":
                        next(reviews.setdefault((pull.id, pull.head_ref_oid), _review(pull)), None)

    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _review(pull):
    """Yields to let a beat pass."""
    story = next(story for story in STORIES if pull.head_ref_name == f"fleet/{story.name}")
    commit = pull.head
    setback = story.setback if len(pull.repository.log(f"main..{commit.oid}")) == 1 else None
    for job in _JOBS:
        commit.check(job, "in_progress")
    for job in _JOBS:
        yield
        if job == "test" and setback and not setback.answer:
            log = f"##[group]Run pytest tests/\nFAILED {setback.words}\n##[error]Exit code 1"
            commit.check(job, "failure", log=log, annotations=[(story.path, 2, setback.words)])
        else:
            commit.check(job, "success")
    if str(pull.repository) == _AUTOMATIC:
        return
    yield from range(_REVIEW_BEATS)
    if setback:
        pull.review(comments=[(story.path, 2, setback.words)])
    else:
        pull.merge(delete_branch=True)
