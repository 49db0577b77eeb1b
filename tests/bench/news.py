"""From something happening on a pull request to its parked agent's having read of it."""

import statistics
import time
from functools import partial

from tests.bench import pulls
from tests.bench.figure import Figure, timed
from tests.world import script

PRS = 50
SAMPLES = 21
SECONDS = 120
ROUNDS = 4
SLOTS = 5


def ci_figures(world, ready):
    """Each agent pushes a fix, whose CI is pending again."""
    prs = pulls.open_pulls(world, PRS, "in_progress", later=[pulls.COMMIT, script.say("fixed")])

    def fail(pull, words):
        pull.check(pulls.JOBS[0], "failure", log=_log(words), annotations=[("src/orders.py", 12, "failed")])

    ready()
    took = _delays(world, fail, prs[:SAMPLES], pulls.moments(SAMPLES, SECONDS, pulls.FAST))
    name = f"CI failure to a parked agent, {PRS} pending PRs, 1 MB log"
    yield from _figures(name, took, pulls.FAST, median=3.5, worst=7)


def review_figures(world, ready):
    """A wake brings the next poll forward, which would flatter the figure. So each round waits for calm."""
    prs = pulls.open_pulls(world, PRS, "success")
    quiet_at = time.monotonic() + pulls.GRACE + 2 * pulls.FAST
    ready()
    time.sleep(max(0, quiet_at - time.monotonic()))
    moments, took = pulls.moments(ROUNDS * SLOTS, pulls.SLOW, pulls.SLOW), []
    for round in range(ROUNDS):
        _until_slow_poll(world)
        reviewed = prs[round * SLOTS :][:SLOTS]
        took += _delays(world, lambda pull, words: pull.review(body=words), reviewed, moments[round::ROUNDS])
    yield from _figures(f"Review to a parked agent, {PRS} green PRs", took, pulls.SLOW, median=9)


def _figures(name, took, interval, median, worst=None):
    half = f"half the interval of {interval:.0f} s"
    yield Figure(f"{name}, median", statistics.median(took), interval / 2, half, "s", median)
    yield Figure(f"… worst of {len(took)}", max(took), interval, "the interval", "s", worst)


def _until_slow_poll(world):
    calls, silence = world.github.calls, 0
    while silence < 2 * pulls.FAST:
        silence = timed(world.until, partial(lambda seen: calls[seen:], len(calls)), "a call to GitHub")


def _delays(world, happen, prs, moments):
    happened = {}

    def act(pull):
        happen(pull, words := f"expected {pull.number} pages")
        happened[words] = time.time()

    def arrivals():
        messages = script.received(world.home)
        found = [m["time"] - at for words, at in happened.items() for m in messages if words in m["text"]]
        return len(found) >= len(prs) and found

    pulls.play([(at, partial(act, pull)) for at, pull in zip(moments, prs, strict=True)])
    took = world.until(arrivals, "the news to arrive")
    assert len(took) == len(prs), "Some news came twice"
    return took


def _log(error):
    passed = [f"tests/orders/test_paging.py::test_case_{n} \x1b[32mPASSED\x1b[0m" for n in range(6000)]
    ending = "##[error]Process completed with exit code 1."
    return "\n".join(["##[group]Run pytest", *passed, f"E   AssertionError: {error}", *passed, ending])
