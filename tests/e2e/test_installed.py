"""Installed outside the checkout, the main job runs."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.daemon.jobs import SOLVE
from tests.e2e.jobs import Job
from tests.world.script import bash
from tests.world.world import World

CHECKOUT = Path(__file__).resolve().parents[2]


def pip(*args, cwd):
    """With the caller's environment, which says where packages come from."""
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *args], cwd=cwd, check=True)


def wheel(folder):
    pip("wheel", "--no-deps", CHECKOUT, cwd=folder)
    (path,) = folder.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
        assert tops == {"fleetd", "fleetctl"}
        assert not [name for name in archive.namelist() if "test" in name or "demo" in name]
    return path


def git_url(_):
    """Gives the last commit, and not the working tree."""
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_main_job_runs(source, tmp_path, site):
    venv = tmp_path / "a venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip("--python", venv / "bin/python", "install", "--no-compile", source(tmp_path), cwd=tmp_path)
    (tmp_path / "page").write_text("served")
    with World(bin=venv / "bin") as world:
        where = world.run(venv / "bin/python", "-c", "import fleetd; print(fleetd.__file__)").stdout
        assert Path(where).is_relative_to(venv)
        world.use_real_claude()
        world.configure(repos={"acme/api": {"allow": [site]}})
        repo = world.github.repo("acme/api")
        job = Job(world, repo, [bash(f"curl -sS http://{site}/page"), *SOLVE]).launch()
        job.finish()
        assert job.results()[0] == (True, "served")
        assert repo.read("main", "fix.txt") == "fixed"
