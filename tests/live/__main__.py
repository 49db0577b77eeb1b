"""Send each of fleetd's read queries to GitHub, and compare its cost with what fleetd expects.

It writes nothing, and spends about 20 GraphQL points. The token is found as the daemon finds it.
"""

import argparse
import os
import sys

import anyio
from msgspec.structs import replace

from fleetd.config.load import load_config
from fleetd.protocol.errors import FleetError
from fleetd.protocol.places import find_places
from fleetd.protocol.refs import parse_repo
from tests.live import reads
from tests.live.reader import Reader

_ROW = "{:14} {:>5} {:>7} {:>8} {:>9}  {:8} {}"


async def check(client, repo):
    """Print a row for each read, and return how many went wrong."""
    sample, wrong = await reads.sample(client, repo), 0
    print(_ROW.format("READ", "CALLS", "CHARGED", "EXPECTED", "SLOWEST", "RESULT", "FOUND"))
    for read in sample:
        client.charges.clear()
        try:
            result, words = "ok", await read()
        except FleetError as error:
            result, words = "FAILED", str(error)
        except (LookupError, TypeError, ValueError) as error:
            result, words = "FAILED", f"the answer is not of the shape that fleetd expects: {error!r}"
        # An Enterprise Server with no rate limit names no cost.
        costs = [(c.points, reads.POINTS[c.query]) for c in client.charges if c.points is not None]
        if result == "ok" and any(charged != expected for charged, expected in costs):
            result = "MISMATCH"
        totals = map(sum, zip(*costs, strict=True)) if costs else "--"
        slowest = max((charge.seconds for charge in client.charges), default=0)
        row = _ROW.format(
            read.__name__, len(client.charges), *totals, f"{slowest * 1000:,.0f} ms", result, words
        )
        print("".join(char if char.isprintable() else " " for char in row), flush=True)
        wrong += result != "ok"
    return wrong


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.live", description=__doc__)
    parser.add_argument(
        "repo", metavar="org/repo", help="one with issues and pull requests; the busier the better"
    )
    parser.add_argument("--api-url", metavar="URL", help="if not the config's github.api_url")
    args = parser.parse_args()
    if not (ref := parse_repo(args.repo)):
        parser.error(f"{args.repo!r} is not a repository; write it as org/repo")
    try:
        settings = load_config(find_places().config).github
        client = Reader(replace(settings, api_url=args.api_url or settings.api_url), os.environ)
        if ref.host not in (None, client.host.name):
            raise FleetError(f"{args.repo} is not on {client.host.name}.\nName its API with --api-url.")
        wrong = anyio.run(check, client, ref.name)
    except FleetError as error:
        sys.exit(f"error: {error}")
    if wrong:
        sys.exit(f"error: {wrong} of the reads failed, or did not cost what fleetd expects")


if __name__ == "__main__":
    main()
