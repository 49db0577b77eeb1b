"""A disk that fills up. It mounts, so test_full_disk.py runs it in a mount namespace of its own."""

import re
import subprocess
import sys
from contextlib import contextmanager, suppress

from tests.daemon.jobs import SOLVE, Job
from tests.world.connection import RpcError
from tests.world.script import drip, gate, say
from tests.world.world import World


@contextmanager
def small_world():
    with World() as world:
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=96m,mode=700", "small", world.fleet_home], check=True
        )
        try:
            world.configure(retry_after="200ms")
            yield world
            assert not re.search("ERROR .* failed$", world.log(), re.MULTILINE), world.log()
        finally:
            subprocess.run(["umount", "--lazy", world.fleet_home], check=True)


@contextmanager
def full(world):
    filler = world.fleet_home / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    yield
    filler.unlink()


def taken(call, **params):
    """Whether it was acknowledged. A refusal has to name the cause."""
    try:
        call(**params)
    except RpcError as error:
        assert "disk is full" in error.message, error.message
        return False
    return True


def main(log, daemon):
    """SQLite's log either has to grow, or is written over from its start and so needs no room."""
    with small_world() as world:
        repo, go = world.github.repo(), world.root / "go"
        parked = Job(world, repo, [*SOLVE, say("woken")]).launch().until_parked()
        working = Job(world, repo, [gate(go), drip(300, 0.005), *SOLVE]).launch().until_doing("Bash: until")
        if log == "reused":
            rewind = (
                "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA wal_checkpoint(RESTART)')"
            )
            world.run(sys.executable, "-c", rewind, world.fleet_home / "state/fleetd.db")
        late, jobs = Job(world, repo), [parked, working]
        with full(world):
            go.touch()
            texts = {job: f"{job.name} {'x' * 20_000}" for job in jobs}
            told = [job for job in jobs if taken(job.call, verb="message", text=texts[job])]
            launched = taken(late.launch)
            if daemon == "restarted":
                world.kill_daemon()
                world.start_daemon()
            world.until(
                lambda: any("disk is full" in text for text in world.call("daemon.health")["problems"]),
                "health to name the cause",
            )
            assert world.ctl("health", check=False).returncode
            assert working.name in world.ctl("status").stdout
            parked.let_polls_pass().let_polls_pass()
        for job in told:
            world.until(lambda job=job: texts[job] in job.received(), f"{job.name} to get its message")
        for job in (*jobs, late if launched else late.launch()):
            job.until_parked()
            assert "failed" not in job.states()
        world.until(lambda: not world.call("daemon.health")["problems"], "health to recover")
        seqs = [event["seq"] for event in world.events()]
        assert (len(repo.pulls), seqs) == (3, list(range(1, len(seqs) + 1)))


if __name__ == "__main__":
    main(*sys.argv[1:])
