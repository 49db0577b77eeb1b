"""The fixtures of these tests."""

import shutil
from pathlib import Path

import pytest

import fleetd
from tests.cli.conftest import fleet  # noqa: F401


@pytest.fixture
def secrets(world):
    """Writes the secrets file."""

    def write(text, mode=0o600):
        path = world.fleet_home / "secrets.env"
        path.write_text(text)
        path.chmod(mode)
        return path

    return write


@pytest.fixture
def release(world):
    """Makes a copy of the package with another version, and returns the variables that choose it."""

    def make(version):
        package = world.root / version / "fleetd"
        shutil.copytree(Path(fleetd.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
        (package / "__init__.py").write_text(f"__version__ = {version!r}\n")
        return {"PYTHONPATH": str(package.parent)}

    return make
