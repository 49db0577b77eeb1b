"""What is read out of issues, replies and logs."""

import pytest

from fleetd.core.backlog import declared_blockers
from fleetd.core.excerpt import error_part, plain
from fleetd.core.remarks import replies
from fleetd.core.rows import Comment


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("Blocked by #1", [1]),
        ("this DEPENDS ON: #1, #2 and #3. See also #4", [1, 2, 3]),
        ("**Blocked by:** #1 (the schema), #2", [1, 2]),
        ("## Depends on\r\n\r\n- [x] #1 the schema\r\n- [ ] #2\r\n\r\nRelated:\r\n- #3", [1, 2]),
        ("blocked-by issue [the schema](https://github.com/acme/api/issues/1#issuecomment-9)", [1]),
        ("Depends on https://github.com/acme/api/pull/1/.", [1]),
        ("Not blocked by #1, no longer depends on #2, ~~blocked by #3~~", []),
        ("`blocked by #1`\n```\ndepends on #2\n```\n<!-- e.g. Depends on #3 -->", []),
        ("It depends on the locale; see #1", []),
    ],
)
def test_blockers_as_people_write_them(body, numbers):
    assert declared_blockers(body, "acme/api") == [("acme/api", number) for number in numbers]


def test_a_reply_to_an_unknown_thread_is_not_lost():
    found = replies("Hello\n### thread 2 (naming)\nDone.\n## Thread 9\nLost?\n## Thread 1\n", ("a", "b"))
    assert found == [Comment("Done.", "b"), Comment("Hello\n\nLost?")]


@pytest.mark.parametrize(
    "error",
    [
        "FAILED tests/test_a.py::test_b - KeyError",
        "src/a.ts(3,1): error TS2304: Cannot find name",
        "error[E0308]: mismatched types",
        "--- FAIL: TestOrders (0.00s)",
        "  ● orders › pages",  # noqa: RUF001
        "a.c:3:1: error: expected ';'",
        "java.lang.NullPointerException: null",
    ],
)
def test_the_error_is_found_far_from_the_tail(error):
    noise = [f"2027-01-02T03:04:05.1234567Z compiling error_pages_{n}" for n in range(5000)]
    log = plain("\r\n".join([*noise, f"2027-01-02T03:04:05.1234567Z {error}", *noise]))
    part = error_part(log, 6000)
    assert error in part.split("\n")
    assert len(part) < 6000


def test_a_log_that_is_all_errors_is_cut_to_size_and_keeps_its_first():
    part = error_part("\n".join(f"ERROR {n} " + "x" * 1000 for n in range(5000)), 6000)
    assert part.startswith("ERROR 0 ")
    assert len(part) < 7000
