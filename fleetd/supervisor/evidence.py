"""Gather what an agent needs to know of failed checks."""

import re
from contextlib import suppress

import anyio

from fleetd.core.agent import Agent
from fleetd.core.excerpt import clip, error_part, plain
from fleetd.core.snapshot import Check
from fleetd.github import actions
from fleetd.protocol.errors import FleetError
from fleetd.supervisor.services import Services

MAX_DETAILED = 5
MAX_NAMED = 50
MAX_EXCERPT = 6_000
MAX_SUMMARY = 2_000
TIME_LIMIT = 30.0


async def describe(services: Services, agent: Agent, failed: list[Check]) -> str:
    """What cannot be had in time is left out: the names alone are worth waking for."""
    if not failed or not agent.change.pr:
        return ""
    failed = sorted(failed, key=lambda check: (check.state == "CANCELLED", check.name))
    repo, pr = agent.issue.repo, agent.change.pr
    notes: dict[int, str] = {}
    logs: dict[int, str] = {}
    on_base: set[str] = set()

    async def read_base() -> None:
        with suppress(FleetError):
            on_base.update(await actions.failing_on_base(services.github, pr))

    async def read_notes(place: int, check: Check) -> None:
        with suppress(FleetError):
            found = await actions.annotations(services.github, repo, check)
            notes[place] = clip("\n".join(f"- {note}" for note in found), MAX_EXCERPT)

    async def read_log(place: int, check: Check) -> None:
        try:
            whole, part = await anyio.to_thread.run_sync(
                _cut, await actions.log(services.github, repo, check)
            )
            name = f"ci/{re.sub(r'[^A-Za-z0-9]+', '-', check.name)[:60].strip('-') or 'job'}-{check.id}.log"
            await services.workspace(agent).put(name, whole)
            logs[place] = f"From its log, all of which is in `.fleet/{name}`:\n\n````\n{part}\n````"
        except FleetError as error:
            logs[place] = f"Its log could not be read: {error}"

    with anyio.move_on_after(TIME_LIMIT):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read_base)
            for place, check in enumerate(failed[:MAX_DETAILED]):
                if check.id:
                    tasks.start_soon(read_notes, place, check)
                if check.run:
                    tasks.start_soon(read_log, place, check)
    parts = []
    for place, check in enumerate(failed[:MAX_NAMED]):
        parts.append(f"## {check.name}: {check.state.lower().replace('_', ' ')}\n{check.url}".strip())
        if check.name in on_base:
            parts.append(
                f"This check fails on `{agent.change.base}` too, so your change may not be the cause."
            )
        parts += [clip(check.summary, MAX_SUMMARY), notes.get(place, ""), logs.get(place, "")]
    if len(failed) > MAX_NAMED:
        parts.append(f"And {len(failed) - MAX_NAMED} more.")
    return "\n\n".join(filter(None, parts))


def _cut(log: bytes) -> tuple[bytes, str]:
    text = plain(log.decode(errors="replace"))
    return text.encode(), error_part(text, MAX_EXCERPT)
