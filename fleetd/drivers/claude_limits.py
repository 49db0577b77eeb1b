"""Claude Code's spending and usage windows, and the errors that are the account's or the provider's."""

import re
from contextlib import suppress
from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import astuple

from fleetd.core.signals import Cause, Limits, Usage
from fleetd.protocol.types import Tokens, Window

_NAMED: dict[str | None, Cause] = {
    "usage_limit_reached": "limit",
    "no_credential": "login",
    "token_revoked": "login",
    "org_disabled_credential": "login",
    "connection_failed": "cooloff",
}
# Spent credit and a spending cap come as a 400, like the agent's own errors, and only their words differ.
_SPENT = re.compile(r"Credit balance is too low|API Error: 400 You have reached your specified .*usage limit")
_REGAINED = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")

# Beyond these a figure is garbage, which would overflow a sum or a date.
_MOST = 10**13
_LATEST = 10**11


class ModelUsage(Struct, rename="camel"):
    """In the order of `Tokens`. JavaScript writes null for NaN."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0


def usage(usd: float | None, by_model: dict[str, ModelUsage]) -> list[Usage]:
    """Totals that make no sense are left out: the next good ones make up for them."""
    counts = [astuple(model) for model in by_model.values()]
    tokens = [sum(filter(None, column)) for column in zip(*counts, strict=True)]
    if usd is None or not all(0 <= figure < _MOST for figure in (usd, *tokens)):
        return []
    return [Usage(usd, Tokens(*tokens))]


class _Reading(Struct, rename="camel"):
    utilization: float | None = None
    resets_at: float | None = None

    def window(self, name: str) -> Window:
        used = None if self.utilization is None else min(max(self.utilization, 0.0), 1.0)
        return Window(name, used, self.resets_at if 0 < (self.resets_at or 0) < _LATEST else None)


class LimitInfo(_Reading, rename="camel"):
    """Its own reading is that of the window which matters most just now."""

    name: str | None = field(default=None, name="rateLimitType")
    unified_windows: dict[str, _Reading] | None = None

    def reported(self) -> list[Limits]:
        """Its status is passed over: "rejected" also comes with replies, as when overage takes over."""
        readings = ({self.name: self} if self.name else {}) | (self.unified_windows or {})
        return [Limits(tuple(seen.window(name) for name, seen in readings.items()))] if readings else []

    def refused(self) -> Limits:
        reached = _Reading(1.0, self.resets_at).window(self.name or "usage")
        return Limits((reached,), reached)


def cause(name: str | None, status: int | None, text: str) -> Cause | None:
    if name in _NAMED:
        return _NAMED[name]
    if status == 402 or _SPENT.match(text):
        return "limit"
    if status in (401, 403):
        return "login"
    if status and (status in (408, 429) or status >= 500):
        return "cooloff"
    return None


def reset_time(text: str) -> float | None:
    """Of a spending cap. A subscription's is in the `Limits` that come before the end of the turn."""
    if found := _REGAINED.search(text):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{found[1]}T{found[2]}Z").timestamp()
    return None
