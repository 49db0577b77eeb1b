"""Calls to GitHub: the token, the rate limits, and what each kind of failure means."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from msgspec import DecodeError, Struct, json

from fleetd import __version__
from fleetd.config.settings import GitHubSettings
from fleetd.github.budget import Budget
from fleetd.github.documents import NEWER_FIELDS, document
from fleetd.github.hosts import Host, find_token
from fleetd.protocol.errors import FleetError, TransientError

TIMEOUT = 30.0
CONCURRENT_CALLS = 8
# GitHub allows 80 content-creating calls a minute. This permits a short burst, and one a second after it.
WRITES_PER_WINDOW = WINDOW_SECONDS = 20
TIME_OUT_POINTS = 5  # GitHub deducts extra points for one, and does not say how many
_FINAL = ("NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES", "UNPROCESSABLE")


class Refused(FleetError):
    """GitHub understood the call, and said no."""


class TimedOut(TransientError):
    """GitHub gave up on the call, which may have asked for too much."""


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
        final = fault.type in _FINAL and "base branch was modified" not in fault.message.lower()
        kind = Refused if final else TimedOut if "timeout" in fault.message else TransientError
        raise kind(f"GitHub: {fault.message}")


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
        self._lacks: frozenset[str] = frozenset()
        self.budget = Budget()
        self.on_token: Callable[[str | None], None] = lambda refusal: None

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

    async def query(self, query: str, /, paced: bool = False, **variables: object) -> Answer:
        """A `paced` call is the daemon's own idea, and is refused while its share of the budget is spent."""
        text = document(query, self._lacks)
        try:
            response = await self._call(
                "POST", self.host.graphql, {"query": text, "variables": variables}, paced=paced
            )
        except TimedOut:
            self.budget.spend(TIME_OUT_POINTS, {}, paced)
            raise
        answer: Answer = _decode(response, Answer)
        rate = answer.data.get("rateLimit") if isinstance(answer.data, dict) else None
        self.budget.spend(rate["cost"] if rate else 1, response.headers, paced)
        if any(
            fault.type.startswith("RATE_LIMIT") or "rate limit" in fault.message for fault in answer.errors
        ):
            raise self.budget.limited("graphql", response.headers)
        self.budget.served()
        if answer.data is not None:
            return answer
        words = " ".join(fault.message for fault in answer.errors)
        self._lacks |= {name for name in NEWER_FIELDS if f"'{name}' doesn't exist" in words}
        if document(query, self._lacks) != text:
            return await self.query(query, paced=paced, **variables)
        answer.whole()
        raise TransientError("GitHub answered with no data")

    async def mutate(self, mutation: str, /, **variables: object) -> Any:
        return (await self.query(mutation, paced=False, **variables)).whole()

    async def get(self, path: str) -> Any:
        return _decode(await self._call("GET", self.host.rest + path), Any)

    async def scopes(self) -> list[str] | None:
        """Those of a classic or an OAuth token. Other kinds have none to tell."""
        listed = (await self._call("GET", self.host.rest + "/rate_limit")).headers.get("x-oauth-scopes")
        return None if listed is None else listed.replace(",", " ").split()

    async def post(self, path: str, **body: object) -> Any:
        async with self.writing():
            response = await self._call("POST", self.host.rest + path, body)
        return _decode(response, Any) if response.content else None

    async def download(self, path: str, limit: int) -> bytes:
        """All of it up to `limit`; past that, its start and its end."""
        response = await self._call("GET", self.host.rest + path, stream=True)
        data = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > limit * 1.25:
                    data[limit // 2 : -limit // 2] = b"\n[the middle is left out]\n"
        except httpx2.HTTPError as error:
            raise TransientError(f"cannot download {path}: {type(error).__name__}") from error
        finally:
            await response.aclose()
        return bytes(data)

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """The turn to create something."""
        async with self._writing:
            if len(self._writes) == WRITES_PER_WINDOW:
                await anyio.sleep_until(self._writes[0] + WINDOW_SECONDS)
            self._writes.append(anyio.current_time())
            yield

    async def _call(
        self, method: str, url: str, body: object = None, *, paced: bool = False, stream: bool = False
    ) -> httpx2.Response:
        api, token = "graphql" if url == self.host.graphql else "rest", await self.token()
        try:
            self._http = self._http or _connect()
            request = self._http.build_request(
                method, url, json=body, headers={"authorization": f"Bearer {token}"}
            )
            async with self._calls:
                self.budget.check(api, paced)
                response = await self._http.send(request, stream=stream)
                if response.status_code < 400:
                    self.on_token(None)
                    return response
                await response.aread()
        except httpx2.HTTPError as error:
            kind = TimedOut if isinstance(error, httpx2.ReadTimeout) else TransientError
            raise kind(f"cannot reach {self.host.rest}: {str(error) or type(error).__name__}") from error
        raise self._failure(api, response)

    def _failure(self, api: str, response: httpx2.Response) -> FleetError:
        status, words = response.status_code, _words(response)
        if status == 401 and not response.history:  # after a redirect it is the log store's
            self._token = None
            # Transient: an expired token stops no agent, and the next call looks for a new one.
            refusal = (
                f"{self.host.name} refused the token ({words}).\n"
                "Log in again, or put a valid GH_TOKEN in secrets.env and run `fleetctl daemon restart`."
            )
            self.on_token(refusal)
            return TransientError(refusal)
        if status == 429 or (status == 403 and "rate limit" in words):
            return self.budget.limited(api, response.headers)
        kind = TimedOut if status in (502, 504) else TransientError if status >= 500 else Refused
        return kind(f"GitHub answered {status}: {words}")


def _connect() -> httpx2.AsyncClient:
    try:
        return httpx2.AsyncClient(
            headers={"user-agent": f"fleetd/{__version__}", "accept": "application/vnd.github+json"},
            timeout=TIMEOUT,
            limits=httpx2.Limits(keepalive_expiry=55),  # or each poll would pay for a TLS handshake
            follow_redirects=True,  # a renamed repository, or a log; the token goes to no other origin
        )
    except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
        # Not its words, which can hold a proxy's password.
        raise TransientError(
            f"the proxy or certificate settings cannot be used ({type(error).__name__}).\n"
            "Check HTTPS_PROXY and SSL_CERT_FILE, then run `fleetctl daemon restart`."
        ) from None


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
