"""Check runs and commit statuses, and their rollup."""

from collections import Counter

_UNFINISHED = ("QUEUED", "WAITING", "PENDING", "IN_PROGRESS")
_PASSED = ("SUCCESS", "NEUTRAL", "SKIPPED")
_FAILED = ("FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED", "CANCELLED", "STALE")
_RUN_STATES = (*_UNFINISHED, "COMPLETED", *_PASSED, *_FAILED)
_STATUS_STATES = ("EXPECTED", "PENDING", "SUCCESS", "FAILURE", "ERROR")


class CheckRun:
    typename = "CheckRun"

    def __init__(self, repo, key, required):
        repo.github.register(self, "CR")
        self.key = key
        self.name, workflow, event = key
        self.is_required = required
        self.details_url = f"{repo.url}/actions/runs/{self.database_id}/job/{self.database_id}"
        self.title = self.started_at = self.completed_at = self.conclusion = None
        run = {
            "database_id": self.database_id,
            "run_attempt": 1,
            "event": event,
            "workflow": {"name": workflow},
        }
        self.check_suite = {"app": {"slug": "github-actions"}, "workflow_run": run}

    def report(self, state, now):
        assert state in _UNFINISHED + _PASSED + _FAILED, f"{state} is not a check's status or conclusion"
        self.state = state
        if state != "QUEUED":
            self.started_at = self.started_at or now
        if state in _UNFINISHED:
            self.status = state
        else:
            self.status, self.conclusion, self.completed_at = "COMPLETED", state, now


class Status:
    typename = "StatusContext"

    def __init__(self, repo, context, state, required, now):
        assert state in _STATUS_STATES, f"{state} is not a commit status"
        repo.github.register(self, "SC")
        self.key = self.context = context
        self.state = state
        self.is_required = required
        self.created_at = now
        self.description = self.target_url = None


def rollup(pull):
    """Superseded runs count, as on GitHub: the state can be FAILURE when every newest run has passed."""
    if not (checks := pull.checks):
        return None
    states = {check.state for check in checks}
    state = "FAILURE" if states & {*_FAILED, "ERROR"} else "SUCCESS" if states <= {*_PASSED} else "PENDING"
    return {"state": state, "commit": {"oid": pull.head_ref_oid}, "contexts": checks}


def counts(checks, kind):
    """Every state is listed, most with a count of zero."""
    found = Counter(check.state for check in checks if isinstance(check, kind))
    return [{"state": s, "count": found[s]} for s in (_RUN_STATES if kind is CheckRun else _STATUS_STATES)]
