"""Where the socket, the config and the data are."""

import os
from pathlib import Path

from fleetd.protocol.errors import FleetError

# macOS has the shortest sun_path: 104 bytes with the closing NUL.
MAX_SOCKET_PATH = 103


class Places:
    """`state` is private to the daemon; agents work under `data`."""

    def __init__(self, config: Path, socket: Path, state: Path, data: Path) -> None:
        self.config = config
        self.secrets = config.with_name("secrets.env")
        self.socket = socket
        self.state = state
        self.data = data
        self.database = state / "fleetd.db"
        self.lock = state / "fleetd.lock"
        self.log = state / "fleetd.log"


def find_places() -> Places:
    if home := os.environ.get("FLEET_HOME"):
        root = Path(home).expanduser().resolve()
        places = Places(root / "config.toml", root / "fleetd.sock", root / "state", root / "data")
    else:
        places = _default_places()
    if (length := len(bytes(places.socket))) > MAX_SOCKET_PATH:
        raise FleetError(
            f"the socket path {places.socket} is too long: {length} bytes, and the limit is "
            f"{MAX_SOCKET_PATH}.\nSet FLEET_HOME to a shorter directory."
        )
    return places


def _default_places() -> Places:
    from platformdirs import PlatformDirs

    # A login shell often sets XDG_* and cron never does. Both must find the same daemon.
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("XDG_")}
    try:
        dirs = PlatformDirs("fleetd")
        config, state, data = dirs.user_config_path, dirs.user_state_path, dirs.user_data_path
    finally:
        os.environ.update(hidden)
    # macOS has one directory for all three, so the private and the shared part get one each below it.
    return Places(config / "config.toml", state / "fleetd.sock", state / "state", data / "data")
