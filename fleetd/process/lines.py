"""Read the whole lines of a file that is still being written."""

import fcntl
import mmap
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

CHUNK = 64 * 1024
MAX_LINE_BYTES = 64 * 1024 * 1024
_F_PUNCHHOLE = 99  # macOS


class LineReader:
    """`offset` is just past the last line handed out, and is where another reader can take over."""

    def __init__(self, path: Path, offset: int) -> None:
        self.offset = offset
        self._scanned = offset  # no line ends between `offset` and here
        self._file = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)

    def read(self, final: bool = False) -> list[str] | None:
        """The next lines, maybe none yet; None at the end. `final` takes an unended last line too."""
        chunk = os.pread(self._file, CHUNK, self._scanned)
        start, self._scanned = self._scanned, self._scanned + len(chunk)
        if start > self.offset and (b"\n" in chunk or (final and not chunk)):
            self._scanned = end = start + chunk.find(b"\n") + 1
            size, self.offset, start = end - self.offset, end, self.offset
            if size > MAX_LINE_BYTES:
                return [f"[a line of {size} bytes was skipped: the limit is {MAX_LINE_BYTES}]"]
            return [os.pread(self._file, size, start).decode(errors="replace").removesuffix("\n")]
        if not chunk:
            return None
        whole = chunk[: chunk.rfind(b"\n") + 1]
        if whole:
            self.offset = self._scanned = start + len(whole)
        return whole.decode(errors="replace").split("\n")[:-1]

    def close(self) -> None:
        os.close(self._file)


def tail(path: Path, lines: int = 12) -> str:
    """The end of a log, for an error message."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 2000))
            return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-lines:])
    except FileNotFoundError:
        return ""


def punch_hole(path: Path, end: int) -> None:
    """Free the start of a file, and keep every offset. A file system that cannot do so keeps it all."""
    if (end := end - end % mmap.PAGESIZE) <= 0:
        return
    with suppress(OSError), path.open("r+b") as file:
        if sys.platform == "linux":
            with mmap.mmap(file.fileno(), end) as pages:
                pages.madvise(mmap.MADV_REMOVE)
        else:
            fcntl.fcntl(file, _F_PUNCHHOLE, struct.pack("IIqq", 0, 0, 0, end))
