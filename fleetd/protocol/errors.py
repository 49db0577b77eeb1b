"""The one error that crosses the socket, and its codes."""

from collections.abc import Iterable
from enum import IntEnum


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    FAILED = 1
    UNREACHABLE = 3
    NO_SUCH_AGENT = 4


class FleetError(Exception):
    """A failure in words for the operator: what failed, why, and what to do."""

    def __init__(self, message: str, code: int = Code.FAILED) -> None:
        super().__init__(message)
        self.code = code


class TransientError(FleetError):
    """A failure that may pass by itself, such as an outage or a rate limit: the work is tried again."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a refusal: the choice that was most likely meant."""
    from difflib import get_close_matches

    return f"the nearest is {''.join(get_close_matches(word, list(choices), n=1, cutoff=0))}"
