"""A repository's `setup` and `teardown` commands."""

from pathlib import Path
from typing import Literal

from fleetd.core.agent import Agent
from fleetd.process.command import run_to_files
from fleetd.process.lines import tail
from fleetd.process.tree import end_marked
from fleetd.protocol.errors import FleetError, TransientError
from fleetd.supervisor.confinement import environment
from fleetd.supervisor.services import Services

MARKER = "FLEET_SETUP"


async def run_script(services: Services, agent: Agent, name: Literal["setup", "teardown"]) -> None:
    settings = services.config.repo(agent.issue.repo)
    if not (command := getattr(settings, name)):
        return
    log = services.files(agent) / f"{name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    if name == "setup" and log.exists():
        await end_leftovers(agent)
    with log.open("wb") as out:
        try:
            code = await run_to_files(
                ["/bin/sh", "-c", command],
                env=environment(services, agent) | {MARKER: agent.key},
                timeout=settings.setup_timeout.seconds,
                cwd=Path(agent.worktree),
                out=out,
                err=out,
            )
        except TransientError:
            fault = f"did not finish within setup_timeout ({settings.setup_timeout})"
        else:
            fault = f"exited with status {code}" if code else ""
    if fault:
        raise FleetError(f"{name} {fault}: {tail(log)}\n(all of it is in {log})")


async def end_leftovers(agent: Agent) -> None:
    """A server that `setup` started lives as long as the worktree; so does a dead daemon's `setup`."""
    await end_marked(MARKER, agent.key)
