"""The lifecycle table. Every change of an agent's state is one of these moves."""

from enum import StrEnum

from fleetd.protocol.types import State


class Trigger(StrEnum):
    ADMIT = "admit"
    DEFER = "defer"
    START = "start"
    FALL_SILENT = "fall silent"
    STALL = "stall"
    GO_ON = "go on"
    ASK = "ask"
    PARK = "park"
    WAKE = "wake"
    FINISH = "finish"
    FAIL = "fail"
    STOP = "stop"
    RESTART = "restart"


_WORKING: tuple[State, ...] = ("running", "idle", "stuck")
_LIVE: tuple[State, ...] = ("queued", "launching", *_WORKING, "waiting", "parked")

HOLD_SLOT: frozenset[State] = frozenset({"launching", *_WORKING, "attached"})

TABLE: dict[Trigger, tuple[tuple[State, ...], State]] = {
    Trigger.ADMIT: (("queued",), "launching"),
    Trigger.DEFER: (("launching", "queued"), "queued"),
    Trigger.START: (("launching",), "running"),
    Trigger.FALL_SILENT: (("running",), "idle"),
    Trigger.STALL: (("running", "idle"), "stuck"),
    Trigger.GO_ON: (("idle", "stuck", "waiting"), "running"),
    Trigger.ASK: (("queued", *_WORKING, "waiting", "parked"), "waiting"),
    Trigger.PARK: (("queued", *_WORKING, "waiting", "parked"), "parked"),
    Trigger.WAKE: ((*_WORKING, "waiting", "parked"), "queued"),
    Trigger.FINISH: ((*_WORKING, "waiting", "parked", "failed", "stopped"), "done"),
    Trigger.FAIL: (_LIVE, "failed"),
    Trigger.STOP: (_LIVE, "stopped"),
    Trigger.RESTART: ((*_LIVE, "failed", "stopped"), "queued"),
}


class IllegalMove(Exception):
    """A bug: the caller should have looked at the state first."""


def after(state: State, trigger: Trigger) -> State:
    sources, target = TABLE[trigger]
    if state not in sources:
        raise IllegalMove(f"a {state} agent cannot {trigger}")
    return target
