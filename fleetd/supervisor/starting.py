"""From `launching` to a process: the issue, the worktree, `setup`, the prompt and the spawn."""

from pathlib import Path

import anyio
from msgspec.structs import replace

from fleetd.core import news, queue
from fleetd.core.agent import DAEMON, Agent, Message, Run
from fleetd.core.draft import Draft
from fleetd.drivers import DRIVERS
from fleetd.github.issues import Brief
from fleetd.process.run import Process
from fleetd.protocol.errors import FleetError
from fleetd.supervisor import confinement
from fleetd.supervisor.scripts import run_script
from fleetd.supervisor.services import Services
from fleetd.workspace.checkout import read_author

BRIEF_LASTS = 2.0
REFRESH_TIMEOUT = 20.0


async def prepare(services: Services, id: int, limit: anyio.CancelScope) -> None:
    """Do whatever is not done yet. The time that `setup` takes is added to the deadline of `limit`."""
    ledger = services.ledger
    agent = ledger.get(id)
    if agent.workspace == "none" or not agent.session:
        brief = await _read_issue(services, agent)
        with ledger.edit(id, durable=False) as draft:
            _take_brief(draft, brief, services)
        if (agent := draft.agent).ending:
            return
    if agent.workspace == "none":
        await _make_workspace(services, agent, brief)
    else:
        await _refresh(services, agent)
    if (agent := ledger.get(id)).workspace == "made":
        left, limit.deadline = limit.deadline - anyio.current_time(), float("inf")
        await run_script(services, agent, "setup")
        limit.deadline = anyio.current_time() + left
        with ledger.edit(id, durable=False) as draft:
            draft.agent.workspace = "ready"


async def _read_issue(services: Services, agent: Agent) -> Brief:
    read_at, brief = services.briefs.pop(agent.issue.id, (0.0, None))
    if brief and anyio.current_time() - read_at < BRIEF_LASTS:
        return brief
    return await services.issues.read(agent.issue.repo, agent.issue.number)


def _take_brief(draft: Draft, brief: Brief, services: Services) -> None:
    agent = draft.agent
    news.see_issue(draft, brief.issue.closed)
    trusted = agent.issue.trusted and brief.issue.trusted
    agent.issue = replace(
        agent.issue, title=brief.issue.title, can_push=brief.issue.can_push, trusted=trusted
    )
    if agent.workspace == "none":
        agent.change.base = draft.config.repo(agent.issue.repo).base or brief.default_branch
        agent.ports = agent.ports or queue.free_ports(services.ledger.agents.values(), draft.config)
    if agent.session or agent.ending:
        return
    comments = "\n\n".join(f"## Comment by @{login}\n\n{text}" for login, text in brief.comments)
    parts = [draft.render("prompt", url=brief.url, body=brief.body, comments=comments)]
    extras = {"untrusted": not trusted, "inherited": agent.worked, "instructions": True}
    parts += [draft.render(name) for name, applies in extras.items() if applies]
    draft.drop(*(message for message in agent.messages if message.prompt))
    draft.send(Message("\n\n".join(parts), DAEMON, prompt=True))
    if brief.withheld:
        draft.note(
            f"comments left out of the prompt, since their authors have no write access: {brief.withheld}"
        )


async def _make_workspace(services: Services, agent: Agent, brief: Brief) -> None:
    base, checkout = agent.change.base, services.checkout(agent.issue.repo)
    remote = await services.remote(agent)
    expect = brief.tip if base == brief.default_branch else None
    start = await services.mirror(agent).fetch(remote, base, seed=checkout, expect=expect)
    copy = services.config.repo(agent.issue.repo).copy
    notes = await services.workspace(agent).create(
        start=start,
        remote=remote,
        author=await read_author(services.git, checkout),
        checkout=checkout if agent.issue.trusted else None,
        copy=copy if agent.issue.trusted else (),
    )
    with services.ledger.edit(agent.id, durable=False) as draft:
        draft.agent.workspace = "made"
        draft.agent.notes = tuple(dict.fromkeys((*draft.agent.notes, *notes)))
        for note in notes:
            draft.note(note)


async def _refresh(services: Services, agent: Agent) -> None:
    """A stale base is no reason to keep an agent from its work."""
    if not Path(agent.worktree).is_dir():
        raise FleetError(f"its worktree {agent.worktree} is gone.\nRun `fleetctl cleanup {agent.name}`.")
    why = f"no answer within {REFRESH_TIMEOUT:g} s"
    with anyio.move_on_after(REFRESH_TIMEOUT):
        try:
            await services.workspace(agent).refresh(await services.remote(agent))
            return
        except FleetError as error:
            why = str(error)
    with services.ledger.edit(agent.id, durable=False) as draft:
        draft.note(f"origin/{agent.change.base} could not be refreshed: {why}")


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
    # Stored first: a daemon that dies before it has the pid leaves a run that the next one knows to end.
    with services.ledger.edit(id) as draft:
        draft.agent.runs += 1
        draft.agent.run = Run(number=draft.agent.runs, session=session)
    argv = [program, *profile.command[1:], *driver.arguments(spec)]
    process = Process.spawn(run_directory(services, draft.agent), agent.key, argv, env, spec.worktree)
    with services.ledger.edit(id, durable=False) as draft:
        assert draft.agent.run
        draft.agent.run.pid, draft.agent.run.started = process.pid, process.started
    return process
