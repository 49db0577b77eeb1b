"""Set the stage in a world: two repositories, the agents' script, CI and a maintainer."""

import threading
from contextlib import contextmanager

from tests.demo.stories import PROGRAMS, STORIES

SLOTS = 4
_JOBS = ("lint", "test", "build")
_REVIEW_BEATS = 2


def stage(world, beat):
    """Return the issues to launch. A step of an agent, of CI or of the maintainer takes `beat` seconds."""
    issues = {}
    for project in {story.project for story in STORIES}:
        stories = [story for story in STORIES if story.project == project]
        repo = world.github.repo(f"acme/{project}", {story.path: "\n" for story in stories})
        for story in stories:
            issues[story.name] = repo.issue(story.number, story.title, f"See `{story.path}`.", story.author)
    world.script({story.title: story.steps() for story in STORIES})
    world.configure(
        max_agents=SLOTS,
        github={"poll_interval": max(beat / 3, 0.1)},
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
    """Meanwhile CI checks each pull request, and the maintainer merges it. A push starts both anew."""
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
    for job in _JOBS:
        pull.check(job, "in_progress")
    for job in _JOBS:
        yield
        pull.check(job, "success")
    yield from range(_REVIEW_BEATS)
    pull.merge(delete_branch=True)
