"""The task that launches the issues with a repository's `label`."""

from math import inf

import anyio

from fleetd.core.agent import Intake as Label
from fleetd.github.issues import open_issues
from fleetd.process.watch import Bell
from fleetd.protocol.errors import FleetError
from fleetd.supervisor.launching import Launcher
from fleetd.supervisor.preflight import Wish
from fleetd.supervisor.services import Services

POLLS_APART = 4
# Each costs a few points, so a long backlog is taken over several rounds.
MAX_A_ROUND = 25
# A parent never gets an agent of its own, and adding a sub-issue need not change it.
PARENT_ROUNDS = 10


class Intake:
    def __init__(self, services: Services, launcher: Launcher) -> None:
        self._services = services
        self._launcher = launcher
        self._round = 0
        self._passed: dict[str, tuple[str, int]] = {}
        self._labels: dict[str, str] = {}
        self.bell = Bell()

    async def run(self) -> None:
        services = self._services
        while True:
            labels = {
                repo: settings.label for repo, settings in services.config.repos.items() if settings.label
            }
            for repo in self._labels.keys() - labels.keys():
                services.report(f"intake {repo}", None)
            self._labels, self._round = labels, self._round + 1
            self._passed = {id: at for id, at in self._passed.items() if at[1] + PARENT_ROUNDS > self._round}
            for repo, label in labels.items():
                try:
                    errors = await self._take(repo, label)
                except FleetError as error:
                    errors = [str(error)]
                services.report(
                    f"intake {repo}", errors and f"cannot take {label} issues of {repo}: {errors[0]}"
                )
            await self.bell.wait(
                services.config.github.poll_interval.seconds * POLLS_APART if labels else inf
            )
            await anyio.lowlevel.checkpoint()

    async def _take(self, repo: str, label: str) -> list[str]:
        ledger = self._services.ledger
        self._services.github.budget.check_spare()
        nodes = [
            node
            async for node in open_issues(self._services.github, "labelled", repo, paced=True, label=label)
        ]
        new = [
            node
            for node in nodes
            if self._passed.get(node["id"], ("",))[0] != node["updatedAt"]
            and not ledger.ever_had_agent(node["id"])
        ][:MAX_A_ROUND]
        wishes = [Wish(repo, node["number"], False, Label(label, repo, node["number"])) for node in new]
        errors = [result.error for result in await self._launcher.take(wishes) if result.error]
        if not errors:
            self._passed |= {node["id"]: (node["updatedAt"], self._round) for node in new}
        return errors
