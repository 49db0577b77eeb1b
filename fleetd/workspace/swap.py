"""Exchange files below a workspace's root: all of them or, even after a kill, none.

Old files are moved aside and new ones moved in, so no file is ever half written. Moving the last new file
in is what makes the exchange count. Until then a journal says how to undo it.
"""

import errno
import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

import msgspec

from fleetd.workspace import files

_FOLDER = "~swap"  # beside the worktree: on its file system, and where no sandbox can write


def stage(root: Path) -> Path:
    """An empty folder for the new files, to be laid out as they are below `root`."""
    files.delete_tree(root / _FOLDER)
    (staged := root / _FOLDER / "new").mkdir(parents=True)
    return staged


def exchange(root: Path, old: Sequence[str], new: Sequence[str], last: str) -> bool:
    """Take `old` away, bring `new` in, and overwrite `last`. False if something else is in the way."""
    folder = root / _FOLDER
    stamps = [(os.fsencode(name), _stamp(folder / "new", name)) for name in new]
    with _locked(root):
        files.replace(folder, "journal", msgspec.json.encode((os.fsencode(last), stamps)))
        try:
            for name in old:
                _move(root, folder / "old", name)
            for name in set(old) - set(new):
                _prune(root, name)
            for name in new:
                _move(folder / "new", root, name)
            _move(folder / "new", root, last, overwrite=True)
        except OSError as error:
            if error.errno not in files.NOT_THERE:
                raise
            return False
        finally:
            _conclude(root)
    return True


def recover(root: Path) -> None:
    """Undo an exchange that was cut short."""
    if (root / _FOLDER / "journal").exists():
        with _locked(root):
            _conclude(root)


def _conclude(root: Path) -> None:
    folder = root / _FOLDER
    if not (journal := folder / "journal").exists():
        return
    last, stamps = msgspec.json.decode(journal.read_bytes(), type=tuple[bytes, list[tuple[bytes, str]]])
    if (folder / "new" / os.fsdecode(last)).exists():
        # A file that the agent has written since is its own, and stays.
        for name, stamp in ((os.fsdecode(name), stamp) for name, stamp in stamps):
            with files.if_possible():
                if _stamp(root, name) == stamp:
                    _move(root, folder / "new", name)
            if not os.path.lexists(folder / "old" / name):
                _prune(root, name)
        for name in files.names_below(folder / "old", "", links=True):
            with files.if_possible():
                _move(folder / "old", root, name)
    journal.unlink()
    files.delete_tree(folder)


def _move(source: Path, target: Path, name: str, overwrite: bool = False) -> None:
    target.mkdir(exist_ok=True)
    with (
        files.parent_of(source, name) as (here, last),
        files.parent_of(target, name, make=True) as (there, _),
    ):
        if not overwrite and os.access(last, os.F_OK, dir_fd=there, follow_symlinks=False):
            raise FileExistsError(errno.EEXIST, "in the way", name)
        os.rename(last, last, src_dir_fd=here, dst_dir_fd=there)


def _prune(root: Path, name: str) -> None:
    """Remove the folders above `name` that are empty, as git does."""
    for parent in PurePath(name).parents[:-2]:
        with suppress(OSError), files.parent_of(root, str(parent)) as (folder, last):
            os.rmdir(last, dir_fd=folder)


def _stamp(root: Path, name: str) -> str:
    with files.parent_of(root, name) as (folder, last):
        return files.stamp(os.stat(last, dir_fd=folder, follow_symlinks=False))


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """So that a look at the worktree does not undo an exchange that is still going on."""
    with files.parent_of(root, _FOLDER) as (fd, _):
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
