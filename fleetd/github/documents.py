"""The queries, read from their files."""

import re
from functools import cache
from pathlib import Path

_QUERIES = Path(__file__).with_name("queries")

# An older Enterprise Server lacks these, and refuses a whole query that names one. Each has a line to itself.
NEWER_FIELDS = frozenset({"parent", "subIssues", "blockedBy", "closedByPullRequestsReferences", "runAttempt"})


@cache
def document(name: str, without: frozenset[str] = frozenset()) -> str:
    """A query with the fragments that it uses; GitHub refuses one that it does not."""
    text = _read(name, without)
    for fragment in reversed(_read("fragments", without).split("\nfragment ")[1:]):
        if re.search(rf"\.\.\.{fragment.split()[0]}\b", text):
            text += f"\nfragment {fragment}"
    return text


def _read(name: str, without: frozenset[str]) -> str:
    lines = (_QUERIES / f"{name}.graphql").read_text().splitlines()
    return "\n".join(line for line in lines if re.split(r"[ (]", line.strip())[0] not in without)
