"""A detached run: one agent process that needs nothing of the daemon to go on."""

import fcntl
import os
import select
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import anyio

from fleetd.process import tree
from fleetd.process.lines import punch_hole, tail
from fleetd.process.watch import POLL, exit_notice
from fleetd.protocol.errors import FleetError

MARKER = "FLEET_RUN"
KEEP_BYTES = 8 * 1024 * 1024
TRIM_EVERY = 5.0

# The exit status has to outlive us, since a later daemon is not the parent.
_KEEP_STATUS = '"$@"; echo $? > "$0"'


class Process:
    """Its directory holds `in` (a FIFO), `out.jsonl`, `err.log` and, in the end, `exit`."""

    def __init__(self, directory: Path, marker: str, pid: int | None, started: float) -> None:
        self.directory = directory
        self.output = directory / "out.jsonl"
        self.pid = pid
        self.started = started
        self._marker = marker
        self._trimmed = (0, time.monotonic())
        self._children: list[subprocess.Popen[bytes]] = []
        self._turn = anyio.Lock(fast_acquire=True)
        directory.mkdir(parents=True, exist_ok=True)

    @classmethod
    def spawn(
        cls, directory: Path, marker: str, argv: Sequence[str], env: Mapping[str, str], cwd: Path
    ) -> Self:
        run = cls(directory, marker, None, 0.0)
        try:
            os.mkfifo(directory / "in", 0o600)
            # Read-write, so that the agent never sees the end of its input when a writer leaves.
            with (
                open(directory / "in", "r+b", buffering=0) as source,
                run.output.open("ab") as out,
                open(directory / "err.log", "ab") as err,
            ):
                child = subprocess.Popen(
                    ["/bin/sh", "-c", _KEEP_STATUS, directory / "exit", *argv],
                    stdin=source,
                    stdout=out,
                    stderr=err,
                    env={**env, MARKER: marker},
                    cwd=cwd,
                    start_new_session=True,
                )
        except (OSError, ValueError) as error:
            raise FleetError(f"cannot start {argv[0]}: {error}") from error
        run.pid, run.started = child.pid, tree.start_time(child.pid) or 0.0
        run._children.append(child)
        return run

    def alive(self) -> bool:
        return self.pid is not None and tree.start_time(self.pid) == self.started

    async def wait(self) -> None:
        with exit_notice(self.pid or 0) as notice:
            while self.alive():
                await (anyio.sleep(POLL * 5) if notice is None else anyio.wait_readable(notice))

    async def send(self, line: bytes) -> bool:
        """Once this returns True, the whole line will arrive, whatever happens to the daemon.

        Half a line would kill the agent. The kernel writes a short one whole or not at all, and a long one
        is left to a detached `cat`, which holds the lock until it is through.
        """
        async with self._turn:
            with ExitStack() as stack:
                lock = stack.enter_context(open(self.directory / "in.lock", "wb"))
                pause = 0.0005
                while not _try_lock(lock.fileno()):
                    await anyio.sleep(pause := min(pause * 2, POLL))
                try:
                    fifo = os.open(self.directory / "in", os.O_WRONLY | os.O_NONBLOCK)
                    stack.callback(os.close, fifo)
                    if len(line) <= select.PIPE_BUF:
                        with suppress(BlockingIOError):
                            return os.write(fifo, line) > 0
                except OSError:  # nobody reads it any more
                    return False
                spool = stack.enter_context(TemporaryFile(dir=self.directory))
                spool.write(line)
                spool.seek(0)
                os.set_blocking(fifo, True)
                self._reap()
                self._children.append(
                    subprocess.Popen(
                        ["cat"],
                        stdin=spool,
                        stdout=fifo,
                        stderr=subprocess.DEVNULL,
                        env={"PATH": os.environ.get("PATH", os.defpath), MARKER: self._marker},
                        pass_fds=[lock.fileno()],
                        start_new_session=True,
                    )
                )
                return True

    async def stop(self) -> None:
        await tree.end_marked(MARKER, self._marker)
        self._reap()

    def exited_by_itself(self) -> bool:
        """Not by a signal, which `sh` reports as 128 and more, nor with the machine."""
        status = tail(self.directory / "exit")
        return status.isdigit() and int(status) < 128

    def trim(self, read: int) -> None:
        """Give back the disk space of old output. Truncating would race with the agent's writes."""
        now = time.monotonic()
        if read - self._trimmed[0] > KEEP_BYTES or now - self._trimmed[1] > TRIM_EVERY:
            self._trimmed = (read, now)
            punch_hole(self.output, read - KEEP_BYTES)
            with suppress(FileNotFoundError):
                errors = self.directory / "err.log"
                punch_hole(errors, errors.stat().st_size - KEEP_BYTES)

    def last_words(self) -> str:
        status = tail(self.directory / "exit")
        how = f"exited with status {status}" if status else "was killed"
        errors = tail(self.directory / "err.log")
        return f"the agent program {how}" + (f": {errors}" if errors else "")

    def _reap(self) -> None:
        self._children = [child for child in self._children if child.poll() is None]


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
