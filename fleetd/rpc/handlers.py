"""Finds each method's handler: `agent.launch` is served by `agent_launch`, and so on."""

from collections.abc import Awaitable, Callable
from typing import Any

from fleetd.protocol.methods import METHODS, Method
from fleetd.rpc.agent_methods import AgentMethods
from fleetd.rpc.fleet_methods import FleetMethods
from fleetd.supervisor.fleet import Fleet

Handler = Callable[[Any], Awaitable[object]]


class Handlers:
    def __init__(self, fleet: Fleet) -> None:
        self._settings = fleet.services.settings
        agents, others = AgentMethods(fleet), FleetMethods(fleet)
        self._handlers: dict[str, Handler] = {
            name: getattr(agents if name.startswith("agent.") else others, name.replace(".", "_"))
            for name in METHODS
        }

    def of(self, method: Method[Any, Any]) -> Handler:
        self._settings.refresh()
        return self._handlers[method.name]
