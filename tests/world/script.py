"""Steps of a script for the mock model and the scripted agent, and what the scripted agent received.

A script is a JSON file, `{keyword: [steps]}`. The newest message that holds a keyword picks the list (of
several keywords, the last), and each reply takes the next step; past the end, the reply is "done". A `say`
ends the turn, and a later message with no keyword carries on from there.
"""

import json
import shlex
import sys
import time
from pathlib import Path

from tests.world import scripted_agent

# Imported, not run as a file, so that its bytecode is cached.
SCRIPTED_AGENT = (
    sys.executable,
    "-ISc",
    f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import scripted_agent as a; a.main()",
)


def say(text):
    return {"text": text}


def tool(name, **input):
    return {"tool": name, "input": input}


def bash(command, **options):
    return tool("Bash", command=command, **options)


def unsandboxed(command):
    """Needs a permission."""
    return bash(command, dangerouslyDisableSandbox=True)


def background(command):
    """Outlives the turn; its end starts another."""
    return bash(command, run_in_background=True)


def ask(question, *options):
    """The real program wants two to four options."""
    choices = [{"label": label, "description": ""} for label in options or ("yes", "no")]
    asked = {"question": question, "header": "Question", "options": choices, "multiSelect": False}
    return tool("AskUserQuestion", questions=[asked])


def _write(path, content):
    folder, file = shlex.quote(str(Path(path).parent)), shlex.quote(str(path))
    return f"mkdir -p {folder} && printf %s {shlex.quote(content)} > {file}"


def commit(path, content):
    return bash(f"{_write(path, content)} && git add -A && git commit -qm {shlex.quote(f'Change {path}')}")


def write_pr(title, body):
    return bash(_write(".fleet/pr.md", f"{title}\n\n{body}\n"))


def gate(path):
    """A tool that runs until the file exists."""
    return bash(f"until [ -e {shlex.quote(str(path))} ]; do sleep 0.1; done")


def stall(path):
    """The model is silent until the file exists, then takes the next step."""
    return {"stall": str(path)}


def api_error(status, message="scripted failure", until=None):
    """Fails the turn at once, and later ones too, until a keyword or a new script gives another step.

    It is passed over once the file `until` exists.
    """
    return {"error": status, "message": message, "until": until and str(until)}


def login_expired(until=None):
    return api_error(401, "OAuth token has expired.", until)


def usage_limit(resets_at=None, until=None):
    """The five-hour window is spent. Without a subscription, the real program sees a plain 429."""
    return api_error(429, until=until) | {"resets_at": resets_at}


def windows(resets_at=None, **used):
    """The next reply reports these shares of `five_hour` and `seven_day`, by default for an hour.

    The real program passes them on only if it has a subscription.
    """
    return {"windows": used, "resets_at": resets_at or int(time.time()) + 3600}


# The steps below are the scripted agent's alone. Each goes straight on to the next.


def flood(count):
    """Says "line 0", "line 1", ... as fast as it can."""
    return drip(count, 0)


def drip(count, interval):
    return {"lines": count, "interval": interval}


def raw(data, repeat=1):
    """Prints the bytes `repeat` times, then a newline."""
    return {"raw": data.hex(), "repeat": repeat}


def crash(code, stderr=""):
    """Exits. A resumed run carries on with the next step."""
    return {"exit": code, "stderr": stderr}


def received(home, session="*"):
    """The messages that scripted agents read, oldest first: dicts of text, uuid, time, pid, cwd, session."""
    logs = Path(home, scripted_agent.SESSIONS).glob(f"{session}.jsonl")
    lines = [line for log in logs for line in log.read_text().split("\n")[:-1]]
    return sorted(map(json.loads, lines), key=lambda entry: entry["time"])
