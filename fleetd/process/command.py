"""Run a command to its end, with a time limit and no terminal."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import anyio
from msgspec import Struct

from fleetd.protocol.errors import FleetError, TransientError

_GRACE = 2.0


class Finished(Struct):
    code: int
    stdout: bytes
    stderr: str


async def run_command(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    timeout: float,
    cwd: Path | None = None,
    stdin: bytes = b"",
) -> Finished:
    """Raises `TransientError` past the time limit, and `FleetError` if the program cannot be started."""
    # Files, not pipes: a helper that the command leaves behind would hold a pipe open for ever.
    with TemporaryFile() as source, TemporaryFile() as out, TemporaryFile() as err:
        source.write(stdin)
        source.seek(0)
        code = await run_to_files(argv, env=env, timeout=timeout, cwd=cwd, stdin=source, out=out, err=err)
        out.seek(0)
        err.seek(0)
        return Finished(code, out.read(), err.read().decode(errors="replace").strip())


async def run_to_files(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    timeout: float,
    cwd: Path | None,
    out: IO[bytes],
    err: IO[bytes],
    stdin: IO[bytes] | int = subprocess.DEVNULL,
) -> int:
    """Like `run_command`, with output going to open files. Cancelling ends the command's process group."""
    try:
        process = await anyio.open_process(
            argv, stdin=stdin, stdout=out, stderr=err, env=env, cwd=cwd, start_new_session=True
        )
    except OSError as error:
        raise FleetError(f"cannot run {argv[0]}: {error}") from error
    try:
        with anyio.move_on_after(timeout):
            return await process.wait()
        raise TransientError(f"{argv[0]} did not finish within {timeout:g} s")
    finally:
        if process.returncode is None:
            # SIGTERM first, so that git removes its lock files.
            for sign in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, sign)
                with anyio.move_on_after(_GRACE, shield=True):
                    await process.wait()
