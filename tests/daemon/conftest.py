"""Shorthand for the daemon's tests."""

import pytest

from tests.daemon.jobs import Job


@pytest.fixture
def repo(github):
    return github.repo("acme/api")


@pytest.fixture
def launch(world, repo):
    """Files an issue whose agent takes these steps, and launches it."""

    def launch(*steps, repo=repo, **issue):
        return Job(world, repo, steps, **issue).launch()

    return launch
