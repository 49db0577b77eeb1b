"""Whatever GitHub shows, in whatever order, the rules merge only a green commit and wake once a commit."""

from random import Random

from fleetd.config.load import parse_config
from fleetd.core import checks, merging, news, operator, shepherd
from fleetd.core.agent import Agent, Issue
from fleetd.core.change import Change, Pr, Remark
from fleetd.core.draft import Draft
from fleetd.core.fleet import Fleet
from fleetd.core.rows import Merge
from fleetd.core.snapshot import Check, Snapshot
from fleetd.protocol.errors import FleetError

GRACE = 60
CONFIG = parse_config(f'[repos."acme/api"]\nauto_merge = true\nci_grace = {GRACE}\nflaky = ["b"]')
GREEN = ("SUCCESS", "NEUTRAL", "SKIPPED")
OTHER = ("FAILURE", "TIMED_OUT", "CANCELLED", "ACTION_REQUIRED", "STALE", "QUEUED", "EXPECTED", "BRAND_NEW")


def any_snapshot(random):
    """Each fault is rare, so that a snapshot with exactly one, or with none, is common."""

    def mostly(usual, *rare):
        return random.choice(rare) if random.random() < 0.08 else usual

    def check(name):
        return Check(
            name=name, state=mostly("SUCCESS", *GREEN, *OTHER), id=1, run=1, run_over=mostly(True, False)
        )

    names = mostly("ab", "a", "", None)
    remark = Remark(id=random.choice("xyz"), author="a", text="Fix it", url="", where="", trusted=True)
    return {
        "behind": mostly(0, 1, 0.5),  # how many pushes ago its head was; a half is a stranger's
        "state": mostly("open", "open", "open", "closed"),
        "draft": mostly(False, True),
        "gate": mostly("CLEAN", "UNSTABLE", "BLOCKED", "BEHIND", "DIRTY", "UNKNOWN"),
        "checks": None if names is None else list(map(check, names)),
        "remarks": mostly([], [remark]),
        "objections": mostly([], ["@a"]),
        "issue_closed": mostly(False, True),
    }


class Scene:
    """An agent with an open pull request, and an owner that does as the rules say."""

    def __init__(self):
        issue = Issue(id="i", repo="acme/api", repo_url="", number=1, title="", can_push=True, trusted=True)
        change = Change(key="c", branch="b", base="main", pushed="0", pr=Pr("p", 2, "", "open", False, "0"))
        names = dict.fromkeys(("key", "name", "profile", "driver", "branch", "root", "worktree"), "x")
        self.agent = Agent(
            id=1,
            issue=issue,
            change=change,
            state="parked",
            workspace="ready",
            session="s",
            settled=True,
            **names,
        )
        self.now, self.pushed_at, self.pushes = 0, 0, 0
        self.woken_for, self.merges = [], 0

    def snapshot(self, behind, state, draft, gate, **rest):
        ci, progress = checks.verdict({check.state: 1 for check in rest["checks"] or ()})
        return Snapshot(
            pr=Pr("p", 2, "", state, draft, str(self.pushes - behind), ci, progress, gate), **rest
        )

    def step(self, kind, shown):
        draft = Draft(self.agent, CONFIG, self.now, Fleet())
        try:
            getattr(self, kind)(draft, self.snapshot(**shown))
        except FleetError:
            return
        if draft.agent.ending:
            operator.end(draft)
        draft.align()
        self.agent = draft.agent

    def wait(self, draft, snapshot):
        self.now += GRACE

    def look(self, draft, snapshot):
        if draft.agent.live and draft.agent.change.open:
            shepherd.digest(draft, snapshot, "EVIDENCE", may_update=True)
            if any("EVIDENCE" in getattr(event, "text", "") for event in draft.events):
                self.woken_for.append(snapshot.pr.head)

    def turn(self, draft, snapshot, push=False):
        if draft.agent.live and draft.agent.change.open:
            draft.drop(*draft.agent.messages)
            draft.agent.state, draft.agent.settled = "parked", True
            if push:
                self.pushes, self.pushed_at = self.pushes + 1, self.now
                news.see_push(draft, str(self.pushes), str(self.pushes), "b")

    def push(self, draft, snapshot):
        self.turn(draft, snapshot, push=True)

    def message(self, draft, snapshot):
        operator.message(draft, "hello", interrupt=False)

    def hold(self, draft, snapshot):
        operator.hold(draft, release=draft.agent.change.held)

    def ask(self, draft, snapshot):
        merging.ask(draft, None)

    def act(self, draft, snapshot):
        agent, action = self.agent, self.agent.action
        if isinstance(action, Merge) and merging.last_look(draft, snapshot, action):
            self.merges += 1
            assert snapshot.checks
            assert all(check.state in GREEN and check.run_over for check in snapshot.checks)
            assert action.head == snapshot.pr.head == str(self.pushes)
            assert self.now - self.pushed_at >= GRACE
            assert (snapshot.pr.state, snapshot.pr.draft, snapshot.objections) == ("open", False, [])
            assert snapshot.pr.gate in ("CLEAN", "UNSTABLE")
            assert {remark.id for remark in snapshot.remarks} <= agent.change.seen
            assert not (
                snapshot.issue_closed or agent.messages or agent.change.held or agent.state == "stopped"
            )
        if action:
            draft.drop(action)


MOVES = ["wait", "look", "act", "turn"] * 4 + ["push", "message", "hold", "ask"]


def test_no_order_of_snapshots_merges_a_commit_that_is_not_green():
    merging_runs = 0
    for seed in range(2000):
        random, scene = Random(seed), Scene()
        for kind in random.choices(MOVES, k=40):
            scene.step(kind, any_snapshot(random))
        assert len(scene.woken_for) == len(set(scene.woken_for))
        merging_runs += bool(scene.merges)
    assert merging_runs > 200, "the property says little unless many of its runs do merge"
