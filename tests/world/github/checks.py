"""A commit's check runs, their suites and its statuses, and the rollup of them."""

import zlib
from collections import Counter

ACTIONS = "github-actions"
PASSED = ("SUCCESS", "NEUTRAL", "SKIPPED")
_RUN_FAILED = ("FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED", "CANCELLED", "STALE")
FAILED = (*_RUN_FAILED, "ERROR")
_UNFINISHED = ("QUEUED", "WAITING", "PENDING", "IN_PROGRESS")
_RUN_STATES = (*_UNFINISHED, "COMPLETED", *PASSED, *_RUN_FAILED)
_STATUS_STATES = ("EXPECTED", "PENDING", "SUCCESS", "FAILURE", "ERROR")


class Commit:
    """`stale_state` overrides the state of the rollup, whatever its checks say."""

    typename = "Commit"

    def __init__(self, repo, oid):
        self.github = repo.github
        self.repository = repo
        self.oid = oid
        self.checks = []
        self.check_suites = []
        self.stale_state = None
        self.github.register(self, "C")

    @property
    def latest(self):
        """The checks that no later one has superseded."""
        return list({c.key: c for c in sorted(self.checks, key=lambda check: check.database_id)}.values())

    @property
    def state(self):
        """Superseded runs count, as on GitHub: it can be FAILURE when every newest run has passed."""
        states = {check.state for check in self.checks}
        return "FAILURE" if states & {*FAILED} else "SUCCESS" if states <= {*PASSED} else "PENDING"

    @property
    def status_check_rollup(self):
        if not (checks := self.checks):
            return None
        if self.github.shuffle:
            checks = sorted(checks, key=lambda check: zlib.crc32(check.id.encode()))
        return {"state": self.stale_state or self.state, "commit": self, "contexts": checks}

    def check(
        self, name, state, *, workflow="CI", event="push", app=ACTIONS, new_run=False, more=False, **output
    ):
        """Report a check run's status ("queued", "in_progress") or its conclusion ("success", "failure").

        An unfinished run of that name moves on. A finished one stays in the rollup, superseded by the next
        attempt, or with `new_run` by another run of the workflow. `more` keeps the suite in progress until
        its next report, as a job does that `needs` this one. `output` is for CheckRun.report.
        """
        key = (app, workflow, event) if app == ACTIONS else (app, None, None)
        suite = next((suite for suite in reversed(self.check_suites) if suite.key == key), None)
        if new_run or not suite:
            self.check_suites.append(suite := Suite(self, key))
        suite.more = more
        run = suite.jobs.get(name)
        if not run or run.conclusion:
            run = suite.start(name)
        run.report(state.upper(), **output)
        return run

    def set_status(self, context, state, *, description=None, url=None):
        """`state` is "pending", "success", "failure", "error" or "expected"."""
        status = Status(self.repository, context, state.upper(), description, url)
        self.checks[:] = [*(check for check in self.checks if check.key != status.key), status]
        return status


class Suite:
    """An app's checks of a commit. For Actions, it is also the workflow run, whose id is not the suite's."""

    typename = "CheckSuite"

    def __init__(self, commit, key):
        self.repository = commit.repository
        self.commit = commit
        self.key = key
        slug, self.workflow, self.event = key
        self.app = {"slug": slug, "name": slug}
        self.jobs = {}
        self.attempt = 1
        self.more = False
        commit.github.register(self, "CS")
        self.run_id = commit.github.new_id() if slug == ACTIONS else None
        self.url = f"{self.repository.url}/actions/runs/{self.run_id}"
        if self.run_id:
            self.repository.runs[self.run_id] = self

    @property
    def workflow_run(self):
        """Its attempt is the newest one, also when it is reached from the job of an earlier attempt."""
        run = {"database_id": self.run_id, "run_attempt": self.attempt, "event": self.event, "url": self.url}
        return self.run_id and run | {"workflow": {"name": self.workflow}}

    @property
    def status(self):
        statuses = {job.status for job in self.jobs.values()}
        return statuses.pop() if not self.more and statuses in ({"COMPLETED"}, {"QUEUED"}) else "IN_PROGRESS"

    @property
    def failed(self):
        return [job for job in self.jobs.values() if job.conclusion in FAILED]

    @property
    def conclusion(self):
        if self.status != "COMPLETED":
            return None
        return min((job.conclusion for job in self.failed), key=FAILED.index, default="SUCCESS")

    def start(self, name):
        self.attempt += name in self.jobs and self.jobs[name].attempt == self.attempt
        # GitHub lists runs in no set order, so the newest must not be the last.
        self.commit.checks.insert(0, run := CheckRun(self, name))
        self.jobs[name] = run
        return run

    def rerun_failed(self):
        self.attempt += 1
        jobs = [self.start(job.name) for job in self.failed]
        self.repository.reruns.append(jobs)
        if self.repository.on_rerun:
            self.repository.on_rerun(jobs)


class CheckRun:
    """For Actions, its id is also the job's. Set `log_expired` to have the log answer 410."""

    typename = "CheckRun"

    def __init__(self, suite, name):
        self.repository = suite.repository
        self.repository.github.register(self, "CR")
        self.repository.check_runs[self.database_id] = self
        self.check_suite = suite
        self.name = name
        self.key = (name, *suite.key)
        self.attempt = suite.attempt
        self.url = f"{self.repository.url}/runs/{self.database_id}"
        home = f"{suite.url}/job" if suite.run_id else f"https://{suite.app['slug']}.invalid/builds"
        self.details_url = f"{home}/{self.database_id}"
        self.title = self.summary = self.text = self.log = None
        self.started_at = self.completed_at = self.conclusion = None
        self.annotations = []
        self.log_expired = False
        self.state = self.status = "QUEUED"

    def report(self, state, log=None, annotations=(), title=None, summary=None):
        """An annotation is (path, line, message) or (path, line, message, level)."""
        assert state in ("REQUESTED", *_UNFINISHED, *PASSED, *_RUN_FAILED), f"{state} is not a check's state"
        now = self.repository.github.now()
        self.log, self.title, self.summary = log or self.log, title or self.title, summary or self.summary
        self.annotations += [_annotation(*annotation) for annotation in annotations]
        # The counts by state have no REQUESTED.
        self.state = "QUEUED" if state == "REQUESTED" else state
        if self.state != "QUEUED":
            self.started_at = self.started_at or now
        if self.state in _UNFINISHED:
            self.status = state
        else:
            self.status, self.conclusion, self.completed_at = "COMPLETED", state, now


def _annotation(path, line, message, level="failure"):
    place = {"path": path, "location": {"start": {"line": line}, "end": {"line": line}}}
    return place | {"message": message, "annotation_level": level.upper(), "title": "", "raw_details": None}


class Status:
    typename = "StatusContext"

    def __init__(self, repo, context, state, description, url):
        assert state in _STATUS_STATES, f"{state} is not a commit status"
        repo.github.register(self, "SC")
        self.repository = repo
        self.key = self.name = self.context = context
        self.state = state
        self.created_at = repo.github.now()
        self.description = description
        self.target_url = url


def counts(checks, kind):
    """Every state is listed, most with a count of zero."""
    found = Counter(check.state for check in checks if isinstance(check, kind))
    return [{"state": s, "count": found[s]} for s in (_RUN_STATES if kind is CheckRun else _STATUS_STATES)]
