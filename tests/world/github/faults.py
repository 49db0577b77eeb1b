"""What a test can make go wrong with a call."""

import math
import threading
import time
from dataclasses import dataclass
from typing import Any

from graphql import GraphQLError

from tests.world.github.wire import Refusal, Response

NOT_ACCESSIBLE = "Resource not accessible by personal access token"
_PRIMARY = "API rate limit exceeded for user ID 1."
_WENT_WRONG = "Something went wrong while executing your query. This may be the result of a timeout."
_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."

KINDS = {
    "drop": "the connection closes with no answer",
    "garbage": "200, with a page of HTML",
    "no_data": "200, with an error and no `data`",
    "null_data": "200, with an error and `data` null",
    "refused": "200, with an UNPROCESSABLE error that says `message`",
    "resource_limit": "as partial, but the error is RESOURCE_LIMITS_EXCEEDED",
    "partial": "the query runs, but each field named `field` is null, with an error",
    "rate_limit": "none remaining until the reset; 403 in REST, 200 with RATE_LIMITED in GraphQL",
    "rate_limit_code": "200 with GraphQL's other spelling, RATE_LIMIT, while the headers show points left",
    "secondary": "403 with retry-after",
    "secondary_429": "429 with retry-after",
    "secondary_200": "200 with a GraphQL error and retry-after",
}


@dataclass(eq=False)
class Fault:
    """`kind` is an HTTP status or one of KINDS, and `times=None` lasts until `clear`.

    With `after`, the call does its work and only the answer is lost. `wait` is how many seconds a rate limit
    says that it lasts, or None to leave that unsaid. `message` is the words of a refusal.
    """

    match: Any
    kind: int | str = 502
    times: int | None = 1
    after: bool = False
    wait: int | None = 1
    field: str | None = None
    message: str | None = None
    hits: int = 0

    def __post_init__(self):
        if not isinstance(self.kind, int) and self.kind not in KINDS:
            raise ValueError(f"{self.kind!r} is neither an HTTP status nor one of {', '.join(KINDS)}")
        if (self.kind in ("partial", "resource_limit")) != (self.field is not None):
            raise ValueError('`field` goes with the kinds "partial" and "resource_limit", which need it')

    def clear(self):
        self.times = self.hits

    def takes(self, call):
        taken = self.hits != self.times and call.matches(self.match)
        self.hits += bool(taken)
        return taken

    def field_error(self):
        if self.kind == "partial":
            return error("FORBIDDEN", NOT_ACCESSIBLE)
        return error("RESOURCE_LIMITS_EXCEEDED", "Resource limits for this query exceeded.")

    def response(self, call):
        retry = {} if self.wait is None else {"retry-after": self.wait}
        match self.kind:
            case "drop":
                return None
            case "garbage":
                return Response(200, b"<html><body>Sign in</body></html>", {"content-type": "text/html"})
            case "no_data":
                return _graphql_error(message=_WENT_WRONG)
            case "null_data":
                return went_wrong(200)
            case "refused":
                return _graphql_error(type="UNPROCESSABLE", message=self.message or "Refused")
            case "rate_limit":
                response = rate_limited(call)
                response.headers["x-ratelimit-remaining"] = 0
                if self.wait is not None:
                    response.headers["x-ratelimit-reset"] = math.ceil(time.time() + self.wait)
                return response
            case "rate_limit_code":
                return _graphql_error(type="RATE_LIMIT", code="graphql_rate_limit", message=_PRIMARY)
            case "secondary" | "secondary_429":
                return Refusal(403 if self.kind == "secondary" else 429, _SECONDARY, headers=retry).response
            case "secondary_200":
                return _graphql_error(retry, message=_SECONDARY)
            case status if status >= 500:
                return Response(
                    status, b"<html><body>Server Error</body></html>", {"content-type": "text/html"}
                )
            case status:
                return Refusal(status, self.message or f"Refused with status {status}").response


def error(type, message):
    """An error with the `type` that GitHub puts beside `message` and `path`."""
    return GraphQLError(message, extensions={"type": type})


def not_found(id):
    return error("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")


def went_wrong(status):
    return Response(status, {"data": None, "errors": [{"message": _WENT_WRONG}]})


def rate_limited(call):
    if call.api == "graphql":
        return _graphql_error(type="RATE_LIMITED", message=_PRIMARY)
    return Refusal(403, _PRIMARY).response


def _graphql_error(headers=None, **error):
    return Response(200, {"errors": [error]}, headers)


class Hold:
    """Stalls matching calls until released, or until the end of its `with` block."""

    def __init__(self, match, after):
        self.match = match
        self.after = after
        self.calls = []
        self._reached = threading.Event()
        self._released = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()

    def wait(self, timeout=30):
        """Return the first stalled call, once there is one."""
        if not self._reached.wait(timeout):
            raise TimeoutError(f"No call matched {self.match!r} within {timeout} s")
        return self.calls[0]

    def release(self):
        self._released.set()

    def stall(self, call):
        if not self._released.is_set() and call.matches(self.match):
            self.calls.append(call)
            self._reached.set()
            self._released.wait()
