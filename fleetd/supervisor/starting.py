"""From `launching` to a process: the issue, the worktree, `setup`, the prompt and the spawn."""

import shutil
from pathlib import Path

import anyio

from fleetd.core import backlog, queue
from fleetd.core.agent import Agent, Run
from fleetd.core.snapshot import Brief
from fleetd.drivers import DRIVERS
from fleetd.process.run import Process
from fleetd.protocol.types import Billing
from fleetd.store.database import Unwritable
from fleetd.supervisor import briefing, confinement, shelf
from fleetd.supervisor.scripts import run_script
from fleetd.supervisor.services import Services

LEAST_ROOM = 16 * 1024 * 1024


def require_room(services: Services) -> None:
    """`setup` and the agent program would fail for want of it, and that would count against the agent."""
    for place in (services.places.state, services.places.data):
        if shutil.disk_usage(place).free < LEAST_ROOM:
            raise Unwritable(f"the disk is full at {place}; agents go on once there is room")


async def prepare(services: Services, id: int, limit: anyio.CancelScope) -> bool:
    """Do whatever is not done yet, and say whether it may start. `setup` has a time limit of its own."""
    ledger = services.ledger
    agent = ledger.get(id)
    if agent.workspace == "none" or not agent.session:
        brief = await briefing.recent_brief(services, agent)
        obstacles = await briefing.find_obstacles(
            services, brief, agent.intake, agent.ignore_blockers, paced=False
        )
        with ledger.edit(id, durable=False) as draft:
            if not backlog.see_obstacles(draft, brief, obstacles):
                return False
            draft.agent.ports = agent.ports or queue.free_ports(ledger.agents.values(), draft.config)
            backlog.take_brief(draft, brief)
        agent = draft.agent
    if agent.workspace == "none":
        await _make_workspace(services, agent, brief)
        await briefing.put_linked_issues(services, agent)
    else:
        with ledger.edit(id, durable=False) as draft:
            draft.agent.ports = agent.ports or queue.free_ports(ledger.agents.values(), draft.config)
        await shelf.bring_back(services, agent)
        await briefing.refresh(services, agent)
    if (agent := ledger.get(id)).workspace == "made":
        left, limit.deadline = limit.deadline - anyio.current_time(), float("inf")
        await run_script(services, agent, "setup")
        limit.deadline = anyio.current_time() + left
        with ledger.edit(id, durable=False) as draft:
            draft.agent.workspace = "ready"
    return not ledger.get(id).ending


async def _make_workspace(services: Services, agent: Agent, brief: Brief) -> None:
    base, checkout = agent.change.base, services.checkout(agent.issue.repo)
    remote = await services.remote(agent)
    # A blocker can be merged between reading that tip and finding the blocker gone.
    expect = brief.tip if base == brief.default_branch and not brief.depends_on else None
    start = await services.mirror(agent).fetch(remote, base, seed=checkout, expect=expect)
    notes = await services.workspace(agent).create(start=start, **await services.furnishings(agent))
    with services.ledger.edit(agent.id, durable=False) as draft:
        draft.agent.workspace = "made"
        draft.agent.notes = tuple(dict.fromkeys((*draft.agent.notes, *notes)))
        for note in notes:
            draft.note(note)


def run_directory(services: Services, agent: Agent) -> Path:
    return services.files(agent) / f"run-{agent.runs}"


async def spawn(services: Services, id: int) -> Process:
    agent = services.ledger.get(id)
    profile = confinement.profile_named(services.config, agent.profile)
    program = confinement.find_program(agent.profile, profile, services.env)
    driver = DRIVERS[agent.driver]
    session = agent.session or agent.uuid(f"session {agent.runs}")
    spec = await confinement.run_spec(services, agent, profile, session)
    env = confinement.environment(services, agent, driver.provider_env) | driver.environment(spec)
    billing: Billing = "api" if driver.is_metered(env) else "unknown"
    # Stored first: a daemon that dies before it has the pid leaves a run that the next one knows to end.
    with services.ledger.edit(id) as draft:
        draft.agent.runs += 1
        held = draft.fleet.account(agent.profile).hold
        draft.agent.run = Run(
            number=draft.agent.runs, session=session, probe=held is not None, billing=billing
        )
    argv = [program, *profile.command[1:], *driver.arguments(spec)]
    process = Process.spawn(run_directory(services, draft.agent), agent.key, argv, env, spec.worktree)
    with services.ledger.edit(id, durable=False) as draft:
        assert draft.agent.run
        draft.agent.run.pid, draft.agent.run.started = process.pid, process.started
    return process
