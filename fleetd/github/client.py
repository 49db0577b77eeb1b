"""Calls to GitHub: the token, the rate limits, and what each kind of failure means."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import anyio
import httpx2
from msgspec import DecodeError, Struct, json

from fleetd import __version__
from fleetd.config.settings import GitHubSettings
from fleetd.github.hosts import Host, find_token
from fleetd.protocol.errors import FleetError, TransientError

TIMEOUT = 30.0
CONCURRENT_CALLS = 8
# GitHub allows 80 content-creating calls a minute. This permits a short burst, and one a second after it.
WRITES_PER_WINDOW = WINDOW_SECONDS = 20


class Refused(FleetError):
    """GitHub understood the call, and said no."""


class Fault(Struct):
    message: str = ""
    type: str = ""
    path: list[str | int] | None = None


class Answer(Struct):
    """A GraphQL answer can hold both. A null under a fault means unknown."""

    data: Any = None
    errors: list[Fault] = []

    def whole(self) -> Any:
        if not self.errors:
            return self.data
        fault = self.errors[0]
        final = fault.type in ("NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES", "UNPROCESSABLE")
        raise (Refused if final else TransientError)(f"GitHub: {fault.message}")


@cache
def _query(name: str) -> str:
    return (Path(__file__).parent / "queries" / f"{name}.graphql").read_text()


class Client:
    def __init__(self, settings: Callable[[], GitHubSettings], env: Mapping[str, str]) -> None:
        self._settings = settings
        self._env = env
        self._http: httpx2.AsyncClient | None = None
        self._token: tuple[object, str] | None = None
        self._finding = anyio.Lock(fast_acquire=True)
        self._calls = anyio.Semaphore(CONCURRENT_CALLS, fast_acquire=True)
        self._writing = anyio.Lock()
        self._writes: deque[float] = deque(maxlen=WRITES_PER_WINDOW)
        self._limited_until = 0.0
        self._limits_in_a_row = 0

    @property
    def host(self) -> Host:
        return Host(self._settings().api_url)

    async def token(self) -> str:
        async with self._finding:
            settings = self._settings()
            source = (settings.api_url, settings.token_command)
            if not self._token or self._token[0] != source:
                self._token = (source, await find_token(settings, self._env))
            return self._token[1]

    async def query(self, query: str, /, **variables: object) -> Answer:
        body = {"query": _query(query), "variables": variables}
        response = await self._call("POST", self.host.graphql, body)
        answer: Answer = _decode(response, Answer)
        if any(
            fault.type.startswith("RATE_LIMIT") or "rate limit" in fault.message for fault in answer.errors
        ):
            raise self._limited(response)
        self._limits_in_a_row = 0
        if answer.data is None:
            answer.whole()
            raise TransientError("GitHub answered with no data")
        return answer

    async def get(self, path: str) -> Any:
        return _decode(await self._call("GET", self.host.rest + path), Any)

    async def post(self, path: str, **body: object) -> Any:
        async with self._writing:
            if len(self._writes) == WRITES_PER_WINDOW:
                await anyio.sleep_until(self._writes[0] + WINDOW_SECONDS)
            self._writes.append(anyio.current_time())
            return _decode(await self._call("POST", self.host.rest + path, body), Any)

    async def _call(
        self, method: str, url: str, body: object = None, renewed: bool = False
    ) -> httpx2.Response:
        headers = {"authorization": f"Bearer {await self.token()}"}
        try:
            self._http = self._http or httpx2.AsyncClient(
                headers={"user-agent": f"fleetd/{__version__}", "accept": "application/vnd.github+json"},
                timeout=TIMEOUT,
                follow_redirects=True,  # a renamed repository; the token goes to no other origin
            )
            async with self._calls:
                if (left := self._limited_until - time.time()) > 0:
                    raise TransientError(f"GitHub's rate limit is reached for another {left:.0f} s")
                response = await self._http.request(method, url, json=body, headers=headers)
        except httpx2.HTTPError as error:
            raise TransientError(f"cannot reach {self.host.rest}: {error or type(error).__name__}") from error
        status = response.status_code
        if status < 400:
            return response
        if status == 401:
            self._token = None
            if not renewed and headers["authorization"] != f"Bearer {await self.token()}":
                return await self._call(method, url, body, renewed=True)
            raise FleetError(
                f"{self.host.name} refused the token ({_words(response)}).\n"
                "Log in again, or export a valid GH_TOKEN and run `fleetctl daemon restart`."
            )
        if status == 429 or (status == 403 and "rate limit" in response.text):
            raise self._limited(response)
        raise (TransientError if status >= 500 else Refused)(f"GitHub answered {status}: {_words(response)}")

    def _limited(self, response: httpx2.Response) -> TransientError:
        headers, now = response.headers, time.time()
        if headers.get("retry-after", "").isdigit():
            wait = float(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
            wait = max(1.0, float(headers["x-ratelimit-reset"]) - now)
        else:
            wait = min(60.0 * 2**self._limits_in_a_row, 3600.0)
        self._limits_in_a_row += 1
        self._limited_until = now + wait
        return TransientError(f"GitHub's rate limit is reached for another {wait:.0f} s")


def _decode(response: httpx2.Response, kind: Any) -> Any:
    try:
        return json.decode(response.content, type=kind)
    except DecodeError:
        raise TransientError(f"{response.url} did not answer like GitHub's API") from None


def _words(response: httpx2.Response) -> str:
    try:
        body = json.decode(response.content, type=dict[str, Any])
    except DecodeError:
        return response.reason_phrase
    details = (
        e.get("message") or f"{e.get('field')} is {e.get('code')}" if isinstance(e, dict) else e
        for e in body.get("errors", ())
    )
    return "; ".join([str(body.get("message", response.reason_phrase)), *details])
