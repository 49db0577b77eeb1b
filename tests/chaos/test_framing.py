"""Whatever bytes come, and however they are split, each request gets one answer and the daemon lives."""

import json
import socket
from collections import Counter
from itertools import pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
ids = st.integers(-(2**63), 2**63 - 1) | st.text()
methods = st.sampled_from(
    ["daemon.status", "agent.get", "agent.list", "events.list", "fleet.usage", "no.such"]
)
params = values | st.dictionaries(
    st.sampled_from(["agent", "after", "last", "days", "all"]), values, max_size=2
)
requests = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0"), "id": ids, "method": methods}, optional={"params": params}
)


def encoded(value):
    return json.dumps(value, ensure_ascii=False).encode()


# Each is a line, and the ids of the answers that it is owed: a tuple of them for a batch.
lines = st.one_of(
    requests.map(lambda request: (encoded(request), [request["id"]])),
    st.lists(requests, min_size=1, max_size=3).map(lambda b: (encoded(b), [tuple(r["id"] for r in b)])),
    methods.map(lambda method: (encoded({"jsonrpc": "2.0", "method": method}), [])),
    st.sampled_from([b"", b" ", b"\r"]).map(lambda blank: (blank, [])),
    st.tuples(requests.map(encoded), st.integers(1, 40)).map(lambda cut: (cut[0][: -cut[1]], [None])),
    st.binary(min_size=1)
    .filter(lambda junk: b"\n" not in junk and junk.strip()[:1] not in (b"", b"["))
    .map(lambda junk: (junk, [None])),
)


def test_one_answer_for_each_request(world):
    pid = world.start_daemon()

    @settings(max_examples=200, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(lines, max_size=8), st.lists(st.integers(0, 600), max_size=8), st.booleans())
    def check(sent, cuts, ends_its_line):
        data = b"\n".join(line for line, _ in sent) + b"\n" * ends_its_line
        with world.connect() as connection:
            for start, end in pairwise([0, *sorted(cuts), None]):
                connection.send(data[start:end])
                assert world.daemon_pid() == pid  # which also has it read this piece by itself
            connection.socket.shutdown(socket.SHUT_WR)
            answers = list(iter(connection.receive, None))
        got = [tuple(one["id"] for one in a) if isinstance(a, list) else a["id"] for a in answers]
        assert Counter(got) == Counter(id for _, owed in sent for id in owed)
        for answer in (one for a in answers for one in (a if isinstance(a, list) else [a])):
            assert ("result" in answer) != ("error" in answer)
            assert answer.get("error", {}).get("code") != -32603, answer

    check()
