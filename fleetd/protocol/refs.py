"""How people write a repository or an issue."""

import re
from typing import NamedTuple

_OWNER = r"[A-Za-z0-9][A-Za-z0-9_-]*"
_NAME = r"(?!\.\.?(?![\w.-]))[A-Za-z0-9_.-]+?"
_HOST = r"(?:[a-z+]+://)?(?:[^/@\s]+@)?(?P<host>[^/:@\s]+)(?::\d+/|[:/])"
_NUMBER = r"(?P<number>[1-9][0-9]{0,8})"
_TAIL = r"(?:[/?#].*)?"
_MAX_LENGTH = 2000


class RepoRef(NamedTuple):
    host: str | None
    name: str


class IssueRef(NamedTuple):
    """`repo` is `org/repo`, a bare `repo`, or empty."""

    host: str | None
    repo: str
    number: int


def _match(text: str, *patterns: str) -> dict[str, str] | None:
    for pattern in patterns if len(text) <= _MAX_LENGTH else ():
        if found := re.fullmatch(pattern, text.strip(), re.IGNORECASE):
            return found.groupdict("")
    return None


def _host(found: dict[str, str]) -> str | None:
    return found.get("host", "").lower().removeprefix("www.") or None


def parse_repo(text: str) -> RepoRef | None:
    """`org/repo`, a page of the repository, or any form of its git URL."""
    repo = rf"(?P<repo>{_OWNER}/{_NAME})(?:\.git)?"
    found = _match(text, f"{repo}/?", f"{_HOST}{repo}{_TAIL}")
    return RepoRef(_host(found), found["repo"]) if found else None


def parse_issue(text: str) -> IssueRef | None:
    """`org/repo#123`, `repo#123`, `#123`, `123`, or the URL of an issue or a pull request."""
    found = _match(
        text,
        rf"(?:(?P<repo>(?:{_OWNER}/)?{_NAME})?#)?{_NUMBER}",
        rf"(?:{_HOST})?(?P<repo>{_OWNER}/{_NAME})/(?:issues|pull)/{_NUMBER}{_TAIL}",
    )
    return IssueRef(_host(found), found["repo"], int(found["number"])) if found else None
