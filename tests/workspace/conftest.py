"""A repository, its mirror, and an agent at work in it. Every path has a space in it."""

import pytest

from fleetd.workspace.checkout import Author
from fleetd.workspace.git import Git, Remote
from fleetd.workspace.mirror import Mirror
from fleetd.workspace.workspace import Workspace

FILES = {"a.py": "one\ntwo\nthree\n", "b.py": "b\n", ".gitignore": "build/\n.env*\n"}


class Agent:
    """Does in a workspace what an agent would, with no token."""

    def __init__(self, world, workspace):
        self.world = world
        self.workspace = workspace
        self.tree = workspace.worktree

    def sh(self, script, **options):
        return self.world.run("sh", "-ec", script, cwd=self.tree, **options).stdout.strip()

    def write(self, files):
        for name, content in files.items():
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / name).write_bytes(content.encode() if isinstance(content, str) else content)

    async def commit(self, files, message="Work"):
        """Commit everything, and return the tip once the daemon has it."""
        self.write(files)
        self.sh("git add -A; git commit -q --allow-empty -F -", input=message)
        return (await self.workspace.inspect()).tip


@pytest.fixture
def repo(github):
    return github.repo(files=FILES)


@pytest.fixture
def remote(github, repo):
    return Remote(repo.git_url, github.token)


@pytest.fixture
def git(world):
    return Git(world.env)


@pytest.fixture
def mirror(world, git):
    return Mirror(git, world.root / "the mirrors" / "api.git")


@pytest.fixture
def launch(world, git, mirror, remote):
    async def launch(name="api-1", checkout=None, copy=()):
        root = world.root / "the agents" / name
        workspace = Workspace(git, mirror, root, name, f"fleet/{name}", "main", (".bashrc", ".vscode"))
        agent = Agent(world, workspace)
        agent.notes = await workspace.create(
            start=await mirror.fetch(remote, "main"),
            remote=remote,
            author=Author('The "Operator"', "agents@example.invalid"),
            checkout=checkout,
            copy=copy,
        )
        return agent

    return launch


@pytest.fixture
async def agent(launch):
    return await launch()


@pytest.fixture
def workspace(agent):
    return agent.workspace


@pytest.fixture
def library(github, repo):
    """A submodule of `repo`, at `lib`."""
    library = github.repo("acme/lib", {"lib.py": "lib\n"})
    repo.commit("main", {".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../lib.git\n', "lib": library})
    return library
