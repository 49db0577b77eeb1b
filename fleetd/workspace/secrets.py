"""Remember the copied files and their secret values well enough to know them again, without keeping them."""

import os
import re
from collections.abc import Iterable, Sequence
from hashlib import file_digest, sha256
from mmap import mmap

import msgspec
from msgspec import Struct

from fleetd.workspace import files
from fleetd.workspace.layout import Layout

# Settings are small and near the top; a copied tree of dependencies is neither.
_MOST_FILES = 200
_LARGEST_FILE = 64 << 10

_NAMED = re.compile(
    rb"""(?:key|secret|token|pass(?:wd|word|phrase)?|pwd|salt|auth|credentials?)["']?[ \t]*[=:][ \t]*"""
    rb"""(?:"([^"\n]{6,})"|'([^'\n]{6,})'|([^\s"']{6,}))""",
    re.IGNORECASE,
)
_IN_URL = re.compile(rb"://[^\s:/@]*:([^\s/@]{6,})@")
_LONG = re.compile(rb"[\w+/-]{20,}")
_RANDOM = re.compile(rb"[0-9][A-Za-z]|[a-z][A-Z]")  # rare in words and paths, common in keys
_HARMLESS = re.compile(
    rb"localhost|127\.0\.0\.1|password|secret|change_?-?me|postgres|example|default|disabled?|enabled?"
    rb"|development|production|testing|required|undefined|x+|\$\{?\w+\}?|<.*>",
    re.IGNORECASE,
)


class Mark(Struct, frozen=True, array_like=True):
    """A value's first quarter, to find candidates by, and its digest. Other agents can read the mirror."""

    start: bytes
    length: int
    digest: bytes


class Copied(Struct):
    names: list[bytes] = []
    digests: set[bytes] = set()
    marks: set[Mark] = set()

    def paths(self) -> set[str]:
        return set(map(os.fsdecode, self.names))

    def is_one(self, content: bytes | mmap) -> bool:
        return len(content) > 0 and sha256(content).digest() in self.digests

    def values_in(self, content: bytes | mmap) -> set[bytes]:
        found = set()
        for mark in self.marks:
            at = -1
            while (at := content.find(mark.start, at + 1)) >= 0:
                if sha256(value := content[at : at + mark.length]).digest() == mark.digest:
                    found.add(value)
                    break
        return found


def remember(layout: Layout, names: Sequence[str]) -> None:
    """Call this on the fresh copies, before the agent can change them."""
    copied = recall(layout)  # after a rebuild, the agent's commits may still hold the earlier values
    copied.names = list(dict.fromkeys([*copied.names, *map(os.fsencode, names)]))
    for rank, name in enumerate(sorted(names, key=lambda name: name.count("/"))):
        with (layout.worktree / name).open("rb") as file:
            copied.digests.add(file_digest(file, "sha256").digest())
            if rank < _MOST_FILES and file.tell() <= _LARGEST_FILE:
                file.seek(0)
                values = _secret_values(file.read())
                copied.marks.update(Mark(v[: len(v) // 4], len(v), sha256(v).digest()) for v in values)
    files.replace(layout.state_dir, "copied.json", msgspec.json.encode(copied), 0o600)


def recall(layout: Layout) -> Copied:
    path = layout.state_dir / "copied.json"
    return msgspec.json.decode(path.read_bytes(), type=Copied) if path.exists() else Copied()


def _secret_values(content: bytes) -> Iterable[bytes]:
    values = [b"".join(forms) for forms in _NAMED.findall(content)] + _IN_URL.findall(content)
    values += [word for word in _LONG.findall(content) if len(_RANDOM.findall(word)) >= 3]
    return (value for value in values if not _HARMLESS.fullmatch(value))
