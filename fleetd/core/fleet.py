"""The record of the fleet as a whole, and one change to it."""

from msgspec import Struct
from msgspec.structs import replace

from fleetd.config.settings import Config
from fleetd.core.signals import Cause
from fleetd.protocol.events import Event
from fleetd.protocol.types import Billing, Window


class Hold(Struct, frozen=True):
    """Why a profile's agents may not run. At `until` all go on if that is `sure`; else one tries first."""

    cause: Cause
    text: str
    since: float
    until: float
    sure: bool = False
    login: str | None = None  # the times of its login files


class Account(Struct, frozen=True):
    """What a profile's program has told of the account behind it."""

    billing: Billing = "unknown"
    windows: tuple[Window, ...] = ()
    hold: Hold | None = None


class Fleet(Struct, frozen=True):
    paused: bool = False
    accounts: dict[str, Account] = {}
    shortage: str | None = None  # the last one that was announced
    notified: int = 0  # the `seq` up to which notices have gone out

    def account(self, profile: str) -> Account:
        return self.accounts.get(profile) or Account()


class FleetDraft:
    def __init__(self, fleet: Fleet, config: Config, now: float) -> None:
        self.fleet = fleet
        self.config = config
        self.now = now
        self.events: list[Event] = []

    def set_account(self, profile: str, **changes: object) -> None:
        account = replace(self.fleet.account(profile), **changes)
        if account != self.fleet.account(profile):
            self.fleet = replace(self.fleet, accounts=self.fleet.accounts | {profile: account})
