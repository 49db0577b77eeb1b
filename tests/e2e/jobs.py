"""One issue and its agent, driven as an operator would: through `fleetctl`."""

from tests.daemon import jobs
from tests.daemon.jobs import teach
from tests.world.script import say


class Job(jobs.Job):
    def launch(self, **options):
        (agent,) = self.world.ctl_json("launch", self.issue.ref, **options)
        self.name = agent["name"]
        return self

    def ctl(self, verb, *args, **options):
        return self.world.ctl(verb, self.name, *args, **options)

    def status(self):
        return self.world.ctl_json("status", self.name)

    def tell(self, *steps, flags=()):
        """Send a message that has the agent take these steps. Returns what `fleetctl` printed."""
        return self.ctl("message", teach(self.world, *steps), *flags).stdout.strip()

    def asks(self):
        """Wait until it needs the operator, and return what for."""
        assert self.ctl("wait", check=False).returncode == 5, self.world.report()
        return self.status()["ask"]

    def attempt(self, *steps):
        """Have it take steps that need no permission. Returns each one's success and output."""
        before = len(self.results())
        assert self.tell(*steps, say("tried"), flags=["--wait"]) == "tried"
        return self.results()[before:]

    def results(self):
        ended = (event for event in self.events("output") if event["type"] in ("result", "error"))
        return [(event["type"] == "result", event["text"]) for event in ended]

    def until_gone(self):
        self.world.until(lambda: self["pid"] is None, f"the process of {self.name} to end")

    def finish(self):
        """Merge its pull request and clean up. Only the daemon may be left."""
        worktree = self.until_parked().worktree
        self.pr.merge()
        self.ctl("wait")
        assert self.status()["state"] == "done"
        self.ctl("cleanup")
        assert not worktree.parent.exists()
        assert [process.pid for process in self.world.processes()] == [self.world.daemon_pid()]
