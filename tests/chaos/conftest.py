"""The daemon's tests' shorthand."""

from tests.daemon.conftest import launch, repo

__all__ = ["launch", "repo"]
