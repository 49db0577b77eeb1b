"""From a launch to the agent's having its prompt, with the mirror already there."""

import json
import time
from functools import partial
from uuid import uuid4

from fleetd.supervisor.services import AUTHOR_LASTS
from tests.bench import rig
from tests.bench.bare_launch import Bare, GitLog, ask_github
from tests.bench.figure import Figure, medians, timed

TARGET = 1.3


def figures(world):
    launches = Launches(world, files=20)
    yield from launches.one_at_a_time(rounds=21)
    yield from launches.all_at_once(rounds=7)


def large_figures(world):
    """This fills about 4 GB of /tmp: deleting trees between samples would slow the next checkout."""
    yield from Launches(world, files=20_000).one_at_a_time(rounds=5)


class Launches:
    def __init__(self, world, files):
        self._world = world
        self._size = f"{files:,} files"
        tree = {f"src/{n // 100}/{n}.py": f"value = {n}\n" * 60 for n in range(files)}
        self._repo = world.github.repo(files=tree)
        self._log = GitLog(world)
        world.start_daemon(self._log.env)
        self._launch()
        self._launch()
        self._unchanged = self._commands
        self._move_base()
        self._launch()
        self._moved = self._commands
        self._bare = Bare(world, self._repo)
        world.kill_daemon()
        self._launch()  # warms the daemon that is measured

    def one_at_a_time(self, rounds):
        world, bare = self._world, self._bare
        for moved, commands in ((False, self._unchanged), (True, self._moved)):
            minimal = ["fetch"] * moved + ["clone", "worktree"]
            trials = {
                "socket": self._launch,
                "cli": partial(self._launch, through_cli=True),
                "same": partial(bare.launch, commands),
                "minimal": partial(bare.launch, minimal),
            }
            took = medians(
                rounds,
                **{name: partial(self._moving, trial) if moved else trial for name, trial in trials.items()},
                python=partial(timed, rig.run, world, *rig.CLI_FLOOR),
                github=partial(ask_github, world.github, 1),
            )
            name = f"Launch, {self._size}, base {'moved' if moved else 'unchanged'}"
            yield Figure(name, took["socket"], took["same"], _described(commands), within=TARGET)
            yield Figure("… against plain git", took["socket"], took["minimal"], _described(minimal))
            yield Figure(
                "… through `fleetctl launch`",
                took["cli"],
                took["same"] + took["python"],
                "the daemon's git commands, spawn, and Python importing typer and msgspec",
                within=TARGET,
            )
            yield Figure("… the fake GitHub's answer: in the figures, not in the floors", took["github"])

    def all_at_once(self, rounds):
        self._launch()  # brings the daemon's mirror up to date
        self._bare.git("fetch")
        took = medians(
            rounds,
            fleet=partial(self._launch, rig.FLEET),
            same=partial(self._bare.launch, self._unchanged, rig.FLEET),
            github=partial(ask_github, self._world.github, rig.FLEET),
        )
        name, floor = f"{rig.FLEET} launches at once", f"{_described(self._unchanged)}, side by side"
        yield Figure(f"{name}, {self._size}", took["fleet"], took["same"], floor, limit=1)
        yield Figure("… the fake GitHub's answers: in the figure, not in the floor", took["github"])

    def _launch(self, count=1, through_cli=False):
        refs = rig.issues(self._repo, count)
        time.sleep(AUTHOR_LASTS)  # a lone launch finds nothing left over from the one before
        self._log.take()
        with self._world.connect() as connection:
            start = time.time()
            if through_cli:
                launched = rig.run(self._world, self._world.bin / "fleetctl", "launch", "--json", *refs)
                names = [agent["name"] for agent in json.loads(launched)]
            else:
                names = rig.launch_all(connection, refs)
            rig.until_running(connection, names)
            seconds = rig.last_arrival(self._world, count) - start
            self._commands = self._log.take()
            for name in names:
                connection.call("agent.stop", agent=name)
                connection.call("agent.wait", agent=name, states=["stopped"])
        return seconds

    def _move_base(self):
        self._repo.commit("main", {"VERSION": f"{uuid4()}\n"})

    def _moving(self, trial):
        self._move_base()
        return trial()


def _described(commands):
    return f"git {', '.join(commands)}; spawn"
