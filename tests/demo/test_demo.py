"""The demo, sped up and without a terminal."""

import re
import subprocess
import sys
from pathlib import Path

from tests.demo.stories import STORIES
from tests.world import processes


def test_it_plays_every_story_to_its_end_and_leaves_nothing():
    argv = [sys.executable, "-m", "tests.demo", "--speed", "25"]
    checkout = Path(__file__).parents[2]
    with subprocess.Popen(
        argv, cwd=checkout, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    ) as demo:
        try:
            output, _ = demo.communicate(timeout=120)
        finally:
            demo.terminate()  # not killed, so that it cleans up

    assert demo.returncode == 0, output
    assert output.startswith("This is a simulation.")
    for seen in ("(permission)", "(question)", "(approval)", "(crashed)", "done (report)", "CI passing"):
        assert seen in output
    for name, words in (("api-412", "CI failed on commit"), ("web-77", "replied in a thread")):
        assert len(re.findall(f"^{name} .*{words}", output, re.MULTILINE)) == 1, output
    blocked = r"api-389 [^\n]*\(blocked\).*api-412 [^\n]*merged #\d+ \(squash\).*api-389 +state +launching"
    assert re.search(blocked, output, re.DOTALL), output
    assert output.count("done (merged)") == len(STORIES) - 1
    rows = [line.split("\t") for line in output.partition("$ fleetctl status\n")[2].splitlines()]
    ends = {story.name: "done" for story in STORIES}
    assert {name: state for name, state, *_ in rows} == ends
    root = Path(re.search(r"All of it is in (\S+),", output)[1])
    assert not root.exists()
    assert not processes.inside(root)
