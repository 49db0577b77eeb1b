"""A reader of a growing file hands out every line once, however the writes fall."""

from contextlib import closing
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from fleetd.process import lines
from fleetd.process.lines import LineReader


def drain(reader, final=False):
    found = []
    while (batch := reader.read(final)) is not None:
        found += batch
    return found


@given(st.lists(st.tuples(st.lists(st.sampled_from(b"\na\xc3\xa9\r")).map(bytes), st.booleans())))
def test_any_writes_and_any_take_overs(tmp_path_factory, writes):
    path, found = tmp_path_factory.mktemp("run") / "out", []
    with patch.object(lines, "CHUNK", 5), path.open("wb", buffering=0) as out:
        reader = LineReader(path, 0)
        for data, take_over in writes:
            out.write(data)
            found += drain(reader)
            if take_over:
                reader.close()
                reader = LineReader(path, reader.offset)
        with closing(reader):
            found += drain(reader, final=True)
    text = path.read_bytes().decode(errors="replace")
    assert found == (text.removesuffix("\n").split("\n") if text else [])


def test_a_line_past_the_limit_is_skipped_and_said_to_be(tmp_path):
    (path := tmp_path / "out").write_bytes(b"before\n" + b"x" * lines.MAX_LINE_BYTES + b"x\nafter\n")
    with closing(LineReader(path, 0)) as reader:
        before, skipped, after = drain(reader)
    assert (before, after) == ("before", "after")
    assert "was skipped" in skipped
