"""Third-party files that the tests need, fetched from npm on first use into the checkout's `.tools/`."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def schema_path() -> Path:
    """GitHub's published GraphQL schema."""
    return _install("@octokit/graphql-schema", "16.0.0") / "@octokit/graphql-schema/schema.graphql"


def claude_binary() -> Path:
    """The real Claude Code: the native program in the optional package that npm picks for this platform."""
    modules = _install("@anthropic-ai/claude-code", "2.1.358")
    # Linux may be given a glibc and a musl build; the former has the shorter name.
    return min(modules.glob("@anthropic-ai/claude-code-*/claude"), key=lambda path: len(str(path)))


def _install(package: str, version: str) -> Path:
    """Return the `node_modules` of a folder that holds one package. The folder appears only when whole."""
    folder = TOOLS / f"{package.rpartition('/')[2]}-{version}"
    if not folder.exists():
        TOOLS.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                _npm_install(f"{package}@{version}", partial)
                partial.rename(folder)
    return folder / "node_modules"


def _npm_install(spec: str, folder: Path) -> None:
    if not shutil.which("npm"):
        raise RuntimeError(f"Cannot fetch {spec}: npm is not on PATH. Install Node.js and npm.")
    flags = ["--ignore-scripts", "--include=optional", "--no-package-lock", "--no-audit", "--no-fund"]
    done = subprocess.run(
        ["npm", "install", "--prefix", folder, *flags, spec], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"Cannot fetch {spec}: npm failed.\n{done.stderr}")
