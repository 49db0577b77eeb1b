"""Coverage-guided fuzzing of the Claude Code parser and of what the daemon does with its signals.

python -m venv /tmp/fuzz && /tmp/fuzz/bin/pip install atheris -e '.[dev]'
/tmp/fuzz/bin/python -m tests.drivers.fuzz /tmp/corpus -max_total_time=180 -artifact_prefix=/tmp/

A corpus that does not exist is seeded with the real program's output. An input is some lines of one run.
"""

import json
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fleetd"]):
    from tests.drivers.damage import ODD, check_run, places, real_output


def seed(corpus):
    with tempfile.TemporaryDirectory() as root:
        lines = real_output(Path(root))
    corpus.mkdir()
    for start in range(len(lines)):
        for count in (1, 3):
            (corpus / f"seed-{start}-{count}").write_text("\n".join(lines[start : start + count]))


def mutate(data, max_size, seed):
    """Most changes to bytes end in the JSON decoder, which gives no coverage, so mostly change one field."""
    dice = random.Random(seed)
    lines = data.split(b"\n")
    index = dice.randrange(len(lines))
    with suppress(ValueError, IndexError, RecursionError):
        if dice.random() < 0.8:
            line = json.loads(lines[index])
            container, key = dice.choice(places(line))
            if dice.random() < 0.2:
                del container[key]
            elif isinstance(old := container[key], str) and dice.random() < 0.6:
                container[key] = atheris.Mutate(old.encode(), len(old.encode()) + 40).decode(errors="replace")
            else:
                container[key] = dice.choice(ODD)
            lines[index : index + 1] = [json.dumps(line).encode()] * dice.choice((1, 1, 1, 2))
            return b"\n".join(lines)[:max_size]
    return atheris.Mutate(data, max_size)


def run(data):
    check_run(data.decode(errors="replace").split("\n"))


if __name__ == "__main__":
    if not Path(sys.argv[1]).exists():
        seed(Path(sys.argv[1]))
    atheris.Setup(sys.argv, run, custom_mutator=mutate)
    atheris.Fuzz()
