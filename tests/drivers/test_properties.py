"""Whatever the Claude Code driver reads, its signals can be stored; whatever it writes is a JSON line."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetd.core.signals import Request, Unparsed
from tests.drivers.damage import ODD, check_line, one_line, places, real_output
from tests.drivers.rig import DRIVER, only

ANY_TEXT = st.text(st.characters(exclude_categories=()))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """Those that mean something."""
    return [line for line in real_output(tmp_path_factory.mktemp("output")) if check_line(line)]


def check_object(line):
    assert only(Unparsed, check_line(json.dumps(line))) == []


def test_every_field_with_every_odd_value(lines):
    for line in map(json.loads, lines):
        for container, key in places(line):
            original = container[key]
            for container[key] in ODD:
                check_object(line)
            container[key] = original


@given(data=st.data())
def test_any_json_in_any_fields(lines, data):
    line = json.loads(data.draw(st.sampled_from(lines)))
    for container, key in data.draw(st.lists(st.sampled_from(places(line)), min_size=1, max_size=3)):
        container[key] = data.draw(JSON)
    check_object(line)


@given(data=st.data(), text=ANY_TEXT)
def test_any_text_in_place_of_the_end_of_a_line(lines, data, text):
    line = data.draw(st.sampled_from(lines))
    check_line(line[: data.draw(st.integers(0, len(line)))] + text)


@given(st.text(), st.text())
def test_what_it_writes_is_one_line_that_holds_the_text(id, text):
    message = one_line(DRIVER.message(id, text))
    assert (message["uuid"], message["message"]["content"]) == (id, text)
    refusal = one_line(DRIVER.answer(Request(id, "permission", "", payload="Bash"), False, text))["response"]
    assert refusal["request_id"] == id
    assert text in refusal["response"]["message"]
    assert one_line(DRIVER.interrupt())["type"] == one_line(DRIVER.ask_usage())["type"] == "control_request"
