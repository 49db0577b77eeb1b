"""A stand-in for the Anthropic Messages API that replies from a script (see `script.py`)."""

import json
import re
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.world.scripted_agent import DONE, USAGE, last_keyword, passed

_JOINED = re.compile(r"The user sent a new message while you were working:\n(.*?)\n\nThis is how", re.DOTALL)
_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


class MockModel:
    def __init__(self, script_path):
        self.script_path = Path(script_path)
        self.requests = []
        self.closed = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def reply(self, messages):
        """The step, and the headers on usage limits that go with it."""
        steps, turns = _position(json.loads(self.script_path.read_text()), messages)
        limits = {}
        for step in steps:
            if "text" in step or "tool" in step:
                if turns == 0:
                    return step, limits
                turns -= 1
            elif turns or passed(step):
                continue
            elif "error" in step:
                return step, _refusal(step)
            elif "windows" in step:
                limits = _readings(step)
            else:
                while not Path(step["stall"]).exists() and not self.closed.wait(0.02):
                    pass
        return DONE, limits


def _readings(step):
    limits = {"status": "allowed"}
    for name, used in step["windows"].items():
        limits |= {f"{_WINDOWS[name]}-utilization": used, f"{_WINDOWS[name]}-reset": step["resets_at"]}
    return limits


def _refusal(step):
    if "resets_at" not in step:
        return {}
    reset = {"reset": step["resets_at"]} if step["resets_at"] else {}
    return {"status": "rejected", "representative-claim": "five_hour", **reset}


def _position(script, messages):
    """The chosen steps, and how many replies they have given."""
    turns = 0
    for message in reversed(messages):
        if message["role"] == "assistant":
            turns += "No response requested." not in str(message["content"])  # put in by a resume
        elif keyword := last_keyword(script, "\n".join(_user_texts(message))):
            return script[keyword], turns
    return [], 0


def _user_texts(message):
    """Leaves out what the program adds, where a keyword could turn up by chance."""
    content = message["content"]
    for block in [{"text": content}] if isinstance(content, str) else content:
        text = block.get("text", "")
        if message["role"] == "user" and not text.startswith("<system-reminder>"):
            yield text
        yield from _JOINED.findall(text or str(block.get("content")))


def _events(step, model):
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": model, "usage": USAGE}
    stop = {"stop_reason": "tool_use" if "tool" in step else "end_turn"}
    yield {"type": "message_start", "message": {"type": "message", "content": [], **message}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": USAGE}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.model.requests.append(body)
        step, limits = self.server.model.reply(body["messages"])
        if "error" in step:
            error = {"type": "error", "error": {"type": "api_error", "message": step["message"]}}
            self._send(step["error"], "application/json", json.dumps(error), limits)
        else:
            events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(step, body["model"]))
            self._send(200, "text/event-stream", "".join(events), limits)

    def _send(self, status, kind, text, limits):
        with suppress(ConnectionError):  # an interrupted agent hangs up
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.send_header("X-Should-Retry", "false")
            for name, value in limits.items():
                self.send_header(f"anthropic-ratelimit-unified-{name}", value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
