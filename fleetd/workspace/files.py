"""Read, write and delete in folders where someone else may have put a symlink or a FIFO."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from fleetd.protocol.errors import FleetError, TransientError

IN_THE_WAY = (errno.EEXIST, errno.ENOTDIR, errno.ELOOP)
NOT_THERE = (*IN_THE_WAY, errno.ENOENT, errno.ENXIO, errno.EOPNOTSUPP)  # the last two: a socket


@contextmanager
def parent_of(root: Path, name: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
    """The open folder that holds `root/name`, reached through no symlink, and the last part of `name`."""
    *folders, last = PurePath(name).parts
    with ExitStack() as stack:
        fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, fd)
        for folder in folders:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=fd)
            fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
            stack.callback(os.close, fd)
        yield fd, last


def open_regular(root: Path, name: str) -> BinaryIO | None:
    """None unless `root/name` is a regular file, reached through no symlink."""
    try:
        with parent_of(root, name) as (folder, last):
            fd = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError as error:
        if error.errno in NOT_THERE:
            return None
        raise
    if stat.S_ISREG(os.fstat(fd).st_mode):
        return open(fd, "rb")
    os.close(fd)
    return None


def read_line(root: Path, name: str) -> str:
    """The first line of one of git's small files, or nothing."""
    if (file := open_regular(root, name)) is None:
        return ""
    with file:
        return os.fsdecode(file.readline(8192)).rstrip("\r\n")


def create(root: Path, name: str, mode: int = 0o666) -> BinaryIO:
    """A new file at `root/name`. Raises `OSError` if something is there, or a symlink is on the way."""
    with parent_of(root, name, make=True) as (folder, last):
        return open(os.open(last, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb")


def replace(root: Path, name: str, content: bytes, mode: int = 0o666) -> None:
    """Write `root/name` in one step. The draft is named as git's locks are, so git never reads it."""
    with parent_of(root, name, make=True) as (folder, last):
        with suppress(FileNotFoundError):
            os.unlink(f"{last}.lock", dir_fd=folder)
        with create(root, f"{name}.lock", mode) as file:
            file.write(content)
        os.replace(f"{last}.lock", last, src_dir_fd=folder, dst_dir_fd=folder)


def names_below(root: Path, folder: str, *, links: bool = False) -> list[str]:
    """The files below `root/folder`, relative to `root`. With `links`, the symlinks to folders too."""
    return [
        os.path.relpath(os.path.join(parent, name), root)
        for parent, folders, names in os.walk(root / folder)
        for name in (*names, *(each for each in folders if links and Path(parent, each).is_symlink()))
    ]


def stamp(status: os.stat_result) -> str:
    """Differs each time that a file is written, and survives a rename."""
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"


def disk_use(path: Path) -> int:
    """The bytes allocated at and below `path`. Follows no symlink, and counts hard links once."""
    total, linked, pending = 0, set(), [str(path)]
    while pending:
        with suppress(OSError):  # agents delete files meanwhile
            status = os.lstat(name := pending.pop())
            is_folder, inode = stat.S_ISDIR(status.st_mode), (status.st_dev, status.st_ino)
            if inode not in linked:
                total += status.st_blocks * 512
            if is_folder:
                pending += (os.path.join(name, each) for each in os.listdir(name))
            elif status.st_nlink > 1:
                linked.add(inode)
    return total


def delete_tree(path: Path) -> None:
    """Delete whatever is at `path`, read-only folders too."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)


@contextmanager
def if_possible() -> Iterator[None]:
    """Give up quietly if a file is missing, or something else is in its place."""
    try:
        yield
    except OSError as error:
        if error.errno not in NOT_THERE:
            raise


@contextmanager
def failing_as(action: str) -> Iterator[None]:
    """Report a full disk or a refused access as a failure to do `action`."""
    try:
        yield
    except OSError as error:
        kind = TransientError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else FleetError
        raise kind(f"cannot {action}: {error}") from error
