"""The method table as an OpenRPC document."""

from typing import Any

from msgspec import json

from fleetd import __version__
from fleetd.protocol.errors import Code
from fleetd.protocol.events import AnyEvent
from fleetd.protocol.methods import METHODS


def openrpc() -> dict[str, Any]:
    kinds = [AnyEvent, *(kind for method in METHODS.values() for kind in (method.params, method.result))]
    (event, *shapes), schemas = json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    methods = []
    for method, result in zip(METHODS.values(), shapes[1::2], strict=True):
        params = schemas[method.params.__name__]
        methods.append(
            {
                "name": method.name,
                "description": method.doc,
                "paramStructure": "by-name",
                "params": [
                    {"name": name, "required": name in params["required"], "schema": schema}
                    for name, schema in params["properties"].items()
                ],
                "result": {"name": "result", "schema": result},
            }
        )
    return {
        "openrpc": "1.3.2",
        "info": {"title": "fleetd", "version": __version__},
        "methods": methods,
        "components": {
            "schemas": {**schemas, "Event": event},
            "errors": {
                code.name: {"code": code.value, "message": code.name.lower().replace("_", " ")}
                for code in Code
            },
        },
    }
