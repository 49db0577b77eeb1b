"""Fixtures for every test."""

import pytest

from tests.world.world import World


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture
def github(world):
    return world.github
