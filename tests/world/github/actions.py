"""REST's endpoints for CI, and the storage host that holds the logs."""

from tests.world.github.checks import Status
from tests.world.github.faults import NOT_ACCESSIBLE
from tests.world.github.wire import STORAGE_PATH, Refusal, Response, found

LINK_LASTS = 60


def _log_link(repo, _, id):
    job, github = found(repo.check_runs.get(int(id))), repo.github
    if job.log_expired:
        raise Refusal(410, "Gone")
    found(job.check_suite.run_id and job.conclusion and job.log)
    link = f"{github.storage_url}{STORAGE_PATH}{job.id}?expires={github.clock() + LINK_LASTS}"
    return Response(302, headers={"location": link})


def stored_log(github, call):
    """Text gets the byte order mark and the time on each line that Actions adds. Bytes go as they are."""
    if "authorization" in call.headers or float(call.params["expires"]) < github.clock():
        return Response(403, b"<Error><Code>AuthenticationFailed</Code></Error>")
    job = github.nodes[call.path.removeprefix(STORAGE_PATH)]
    if isinstance(job.log, bytes):
        return Response(200, job.log)
    stamp = job.completed_at.replace("Z", ".0000000Z")
    lines = job.log.removesuffix("\n").split("\n")
    return Response(200, "".join(f"{stamp} {line}\n" for line in lines).encode("utf-8-sig"))


def _annotations(repo, params, id):
    if repo.github.token_kind == "fine_grained":
        raise Refusal(403, NOT_ACCESSIBLE)
    notes = found(repo.check_runs.get(int(id))).annotations
    size, page = min(int(params.get("per_page", 30)), 100), int(params.get("page", 1))
    url = f"{repo.github.url}/repos/{repo}/check-runs/{id}/annotations?per_page={size}&page={page + 1}"
    link = {"link": f'<{url}>; rel="next"'} if page * size < len(notes) else {}
    return Response(200, [_annotation_json(**note) for note in notes[(page - 1) * size : page * size]], link)


def _annotation_json(location, annotation_level, **rest):
    lines = {f"{end}_line": place["line"] for end, place in location.items()}
    return rest | lines | {"annotation_level": annotation_level.lower()}


def _run(repo, _, id):
    run = found(repo.runs.get(int(id)))
    body = {
        "id": run.run_id,
        "name": run.workflow,
        "event": run.event,
        "head_sha": run.commit.oid,
        "run_attempt": run.attempt,
        "status": run.status.lower(),
        "conclusion": run.conclusion and run.conclusion.lower(),
        "html_url": run.url,
    }
    return Response(200, body)


def _rerun_failed(repo, _, id):
    run = found(repo.runs.get(int(id)))
    if not repo.can_push(repo.github.login):
        raise Refusal(403, "Must have admin rights to Repository.")
    if run.status != "COMPLETED":
        raise Refusal(403, "This workflow is already running")
    if not run.failed:
        raise Refusal(403, "This workflow run cannot be retried")
    run.rerun_failed()
    return Response(201, {})


def _combined_status(repo, _, ref):
    """It knows nothing of check runs, and says "pending" when there is no status at all."""
    checks = repo.at(found(repo.git.resolve(ref))).checks
    statuses = [{"context": c.context, "state": c.state.lower()} for c in checks if isinstance(c, Status)]
    states = {status["state"] for status in statuses}
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    return Response(200, {"state": state, "total_count": len(statuses), "statuses": statuses})


ROUTES = {
    r"GET /actions/jobs/(\d+)/logs": _log_link,
    r"GET /check-runs/(\d+)/annotations": _annotations,
    r"GET /actions/runs/(\d+)": _run,
    r"POST /actions/runs/(\d+)/rerun-failed-jobs": _rerun_failed,
    r"GET /commits/(.+)/status": _combined_status,
}
