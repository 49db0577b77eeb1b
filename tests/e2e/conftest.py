"""Shorthand for the end-to-end tests."""

import os
from pathlib import Path

import pytest

from tests.drivers.rig import web_server
from tests.e2e.jobs import Job
from tests.world.script import say


@pytest.fixture
def model(world):
    return world.use_real_claude()


@pytest.fixture
def repo(github):
    return github.repo("acme/api")


@pytest.fixture
def launch(world, model, repo):
    """Files an issue whose agent takes these steps, and launches it."""

    def launch(*steps, **issue):
        return Job(world, repo, steps, **issue).launch()

    return launch


@pytest.fixture
def ready(launch):
    """Launches an agent, and waits until it is ready for a message."""

    def ready(**issue):
        job = launch(say("What shall I do?"), **issue)
        job.until("waiting", "question")
        return job

    return ready


@pytest.fixture
def site(tmp_path):
    """The `host:port` of a web server outside the sandbox, which serves `tmp_path`."""
    with web_server(tmp_path) as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
def path_without(world):
    """Gives the world a PATH of one folder, which it returns, with every program but these."""

    def path_without(*names):
        (folder := world.root / "bin").mkdir()
        places = [Path(place) for place in world.env["PATH"].split(os.pathsep) if os.path.isdir(place)]
        programs = {program.name: program for place in reversed(places) for program in place.iterdir()}
        for name in programs.keys() - set(names):
            (folder / name).symlink_to(programs[name])
        world.env["PATH"] = str(folder)
        return folder

    return path_without
