"""A real PostgreSQL server on loopback and a Unix socket."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from glob import glob
from pathlib import Path


def _program(name):
    # Debian keeps the server's programs off PATH.
    path = os.pathsep.join([*glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
    found = shutil.which(name, path=path)
    assert found, f"{name} was not found. Install PostgreSQL."
    return found


@contextmanager
def postgres():
    """Gives the socket's folder and the port. The user and the database are `postgres`."""
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as folder:
        options = {"cwd": folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:  # which PostgreSQL refuses
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        init = [_program("initdb"), "--no-sync", "--auth=trust", "--username=postgres", "data"]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL, **options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        serve = [_program("postgres"), "-F", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, **options) as server:
            try:
                assert any("ready to accept connections" in line for line in server.stderr)
                yield Path(folder), port
            finally:
                server.send_signal(signal.SIGINT)
