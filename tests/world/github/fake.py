"""The fake's state, and the way of a call through it."""

import itertools
import math
import secrets
import shutil
import tempfile
import threading
import time
import traceback
from pathlib import Path

from tests.world.github import actions, git_http, queries, rest
from tests.world.github.budget import Budget
from tests.world.github.faults import Fault, Hold, rate_limited
from tests.world.github.repo import Repo
from tests.world.github.wire import Refusal, Server, timestamp


class GitHub:
    """A context manager. `token` belongs to `login`. While `down` is set, every connection is dropped.

    `token_kind` is "classic", "fine_grained" (no access to check runs) or "app" (no `viewerPermission`).
    A query for more than `max_pulls` pull request ids times out with `timeout_status`. With `shuffle`, every
    answer lists a rollup in another order. `clock` dates what happens, in seconds; rate limits keep real
    time, which the client compares with its own.
    """

    def __init__(self):
        self.login = "operator"
        self.token = f"ghp_{secrets.token_hex(18)}"
        self.down = False
        self.calls = []
        self.token_kind = "classic"
        self.scopes = ["repo", "workflow"]
        self.max_pulls = math.inf
        self.timeout_status = 502
        self.shuffle = False
        self.clock = time.time
        self.missing_fields = set()
        self.limited = True
        # GitHub gives 5,000 points, which tests that poll ten times a second would be paced by.
        self.budgets = {"graphql": Budget("graphql", 1_000_000_000), "rest": Budget("core", 5000)}
        self.repos = {}
        self.nodes = {}
        self.lock = threading.RLock()
        # Real ids are past 32 bits.
        self._ids = itertools.count(5_000_000_001)
        self._faults = []
        self._holds = []
        self._crashes = []

    def __enter__(self):
        queries.schema()
        self.root = Path(tempfile.mkdtemp(prefix="github-"))
        self._server = Server(self._serve)
        self._storage = Server(self._serve)
        self.url = self._server.url
        self.storage_url = self._storage.url
        self.enterprise_url = f"{self.url}/api/v3"
        return self

    def __exit__(self, *_):
        crashes = list(self._crashes)
        self.down = True
        for hold in self._holds:
            hold.release()
        self._server.close()
        self._storage.close()
        shutil.rmtree(self.root, ignore_errors=True)
        assert not crashes, f"The fake GitHub failed:\n{crashes[0]}"

    def repo(self, name="acme/api", files=None, *, default_branch="main", permission="write", private=False):
        """Make a repository with one commit (none if `files` is `{}`). `permission` is that of `login`."""
        with self.lock:
            repo = Repo(self, name, default_branch, private)
            if permission:
                repo.collaborators[self.login] = permission
            if files != {}:
                repo.commit(default_branch, files or {"README.md": f"# {name}\n"}, "Start")
            return repo

    def fail(self, match, kind=502, **options):
        """Fail the next call that matches. The kinds and the options are Fault's."""
        self._faults.append(fault := Fault(match, kind, **options))
        return fault

    def hold(self, match, *, after=False):
        """Stall the calls that match: before their work, or with `after`, before their answer."""
        self._holds.append(hold := Hold(match, after))
        return hold

    def old_server(self, *missing):
        """Be an old Enterprise Server: no rate limits, sub-issues or dependencies, nor each "Type.field"."""
        self.missing_fields = {"Issue.blockedBy", "Issue.subIssues", "Issue.parent", *missing}
        self.limited = False

    def now(self):
        return timestamp(self.clock())

    def advance(self, seconds):
        """Put the clock forward. Times are whole seconds, so two quick events otherwise share one."""
        clock = self.clock
        self.clock = lambda: clock() + seconds

    def calls_to(self, match):
        return [call for call in self.calls if call.matches(match)]

    def find(self, name):
        """The repository that has or had this name, if `login` may see it."""
        repo = self.repos.get(name.lower())
        return repo if repo and repo.visible else None

    def node(self, id):
        """The node, if it still exists and `login` may see it."""
        node = self.nodes.get(id)
        return node if node and getattr(node, "repository", node).visible else None

    def new_id(self):
        return next(self._ids)

    def register(self, node, prefix):
        """Give a node its two ids."""
        node.database_id = self.new_id()
        node.id = f"{prefix}_{node.database_id:x}"
        self.nodes[node.id] = node

    def _serve(self, call):
        self.calls.append(call)
        self._stall(call, after=False)
        if self.down:
            return None
        with self.lock:
            fault = next((fault for fault in self._faults if fault.takes(call)), None)
        if not fault or fault.field:
            response = self._answer(call, fault)
        else:
            if fault.after:
                self._answer(call, None)
            response = fault.response(call)
        self._stall(call, after=True)
        if response:
            call.status = response.status
            if self.limited and (budget := self.budgets.get(call.api)):
                budget.renew()
                response.headers = {**budget.headers(), **response.headers}
        return response

    def _stall(self, call, after):
        for hold in self._holds:
            if hold.after == after:
                hold.stall(call)

    def _answer(self, call, fault):
        try:
            if call.api == "git":
                return git_http.answer(self, call)
            if call.api == "storage":
                return actions.stored_log(self, call)
            with self.lock:
                return self._answer_api(call, fault)
        except Refusal as refusal:
            return refusal.response
        except Exception:
            self._crashes.append(traceback.format_exc())
            return Refusal(500, self._crashes[-1]).response

    def _answer_api(self, call, fault):
        scheme, _, token = call.headers.get("authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token") or token != self.token:
            raise Refusal(401, "Bad credentials" if scheme else "Requires authentication")
        if call.json is None:
            raise Refusal(400, "Problems parsing JSON")
        budget = self.budgets[call.api]
        budget.renew()
        if self.limited and not budget.remaining:
            return rate_limited(call)
        budget.charge(call, 1)
        return queries.answer(self, call, fault) if call.api == "graphql" else rest.answer(self, call)
