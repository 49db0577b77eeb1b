"""The daemon's own client, made unable to write, and noting what each call costs."""

import re
import time
from typing import NamedTuple

from fleetd.github.client import Answer, Client, _decode


class Charge(NamedTuple):
    """`query` is the name of a GraphQL query, or None for REST. `points` is what GitHub said, if it did."""

    query: str | None
    points: int | None
    seconds: float


class WriteRefused(Exception):
    pass


def query_name(document):
    """None unless the document's first operation is a query. GitHub runs no document that has several."""
    found = re.match(r"(?:\s*#.*\n)*\s*query (\w+)", document)
    return found and found[1]


class Reader(Client):
    def __init__(self, settings, env):
        super().__init__(lambda: settings, env)
        self.charges = []

    async def ask(self, document, **variables):
        """Send a query that is not one of the daemon's."""
        body = {"query": document, "variables": variables}
        return _decode(await self._call("POST", self.host.graphql, body), Answer).whole()

    async def _call(self, method, url, body=None, **options):
        """Every request of the client comes through here."""
        query = query_name(body["query"]) if url == self.host.graphql else None
        if method != "GET" and not query:
            raise WriteRefused(f"{method} {url} is not a read, and was not sent")
        start = time.perf_counter()
        response = await super()._call(method, url, body, **options)
        seconds, points = time.perf_counter() - start, None
        if query:
            data = _decode(response, Answer).data
            if data is None:
                return response  # the client asks again without what an older server lacks, or raises
            points = (data.get("rateLimit") or {}).get("cost")
        self.charges.append(Charge(query, points, seconds))
        return response
