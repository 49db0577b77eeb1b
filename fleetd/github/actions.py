"""GitHub Actions: why a check failed, and running it again."""

from fleetd.core.change import Pr
from fleetd.core.checks import FAILED
from fleetd.core.rows import Rerun
from fleetd.core.snapshot import Check
from fleetd.github.client import Client
from fleetd.github.detail import latest_checks

MAX_LOG_BYTES = 16 * 1024 * 1024
MAX_ANNOTATIONS = 20


async def log(client: Client, repo: str, check: Check) -> bytes:
    """A job has the id of its check run."""
    return await client.download(f"/repos/{repo}/actions/jobs/{check.id}/logs", MAX_LOG_BYTES)


async def annotations(client: Client, repo: str, check: Check) -> list[str]:
    found = await client.get(f"/repos/{repo}/check-runs/{check.id}/annotations?per_page=100")
    found.sort(key=lambda note: note["annotation_level"] != "failure")
    return [f"{note['path']}:{note['start_line']}: {note['message']}" for note in found[:MAX_ANNOTATIONS]]


async def failing_on_base(client: Client, pr: Pr) -> set[str]:
    base = (await client.query("base_checks", paced=True, pr=pr.id)).whole()["node"]["baseRef"]
    rollup = base and base["target"]["statusCheckRollup"]
    found = latest_checks(rollup["contexts"]["nodes"]) if rollup else []
    return {check.name for check in found if check.state in FAILED - {"CANCELLED"}}


async def rerun(client: Client, repo: str, wish: Rerun) -> None:
    path = f"/repos/{repo}/actions/runs/{wish.run}"
    run = await client.get(path)
    if run["status"] == "completed" and run["run_attempt"] <= (wish.attempt or run["run_attempt"]):
        await client.post(f"{path}/rerun-failed-jobs")
