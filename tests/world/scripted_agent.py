"""A quick stand-in for the `claude` program: its flags, stream protocol and traps, with no model or sandbox.

It follows the script named by SCRIPTED_AGENT_SCRIPT (see `script.py`). Benchmarks start it, so it imports
little. tests/drivers/test_contract.py holds it to the real program's behaviour.
"""

import json
import os
import select
import signal
import sys
import time

SESSIONS = ".scripted-agent"
DONE = {"text": "done"}
# What one reply of the model costs.
USD = 0.00624
USAGE = {
    "input_tokens": 1000,
    "output_tokens": 100,
    "cache_read_input_tokens": 200,
    "cache_creation_input_tokens": 40,
}


def last_keyword(script, text):
    found = [
        (text.rfind(keyword) + len(keyword), len(keyword), keyword) for keyword in script if keyword in text
    ]
    return max(found)[2] if found else None


def passed(step):
    return bool(step.get("until")) and os.path.exists(step["until"])


def login():
    """What `auth status` prints."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.join(os.environ["HOME"], ".claude")
    stored = os.path.join(folder, ".credentials.json")
    status = {"loggedIn": True, "apiProvider": "firstParty", "configDirectory": folder}
    if os.environ.get("ANTHROPIC_API_KEY"):
        return status | {"authMethod": "api_key", "apiKeySource": "ANTHROPIC_API_KEY"}
    if os.environ.get("CLAUDE_CODE_OAUTH_TOKEN") or os.environ.get("ANTHROPIC_AUTH_TOKEN"):
        return status | {"authMethod": "oauth_token"}
    if os.path.exists(stored) and (account := json.loads(read(stored) or "{}").get("claudeAiOauth")):
        return status | {"authMethod": "claude.ai", "subscriptionType": account.get("subscriptionType")}
    return status | {"loggedIn": False, "authMethod": "none"}


def flag(name, default=None):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else default


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class Interrupted(Exception):
    pass


class Agent:
    def __init__(self):
        self.session = flag("--resume") or flag("--session-id")
        self.path = os.path.join(os.environ["HOME"], SESSIONS, self.session)
        self.state = {"keyword": None, "step": 0, "seen": [], "replies": 0}
        self.replies = 0  # reaches `state` only on the way out, so that SIGKILL loses this run's spend
        self.steps, self.windows = [], None
        self.queue, self.unechoed, self.answers = [], [], {}
        self.tools, self.background = set(), set()
        self.input, self.open = b"", True
        self.interrupted = self.notified = False
        self.wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: self.leave(143))

    def run(self):
        self.load()
        while self.open or self.queue or self.background or self.notified:
            if self.queue or self.notified:
                self.system("session_state_changed", state="running")
                while self.queue or self.notified:
                    self.turn()
                self.system("session_state_changed", state="idle")
            else:
                self.listen()
        self.leave(0)

    def load(self):
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        known = os.path.exists(f"{self.path}.json")
        if known and not flag("--resume"):
            sys.exit(f"Error: Session ID {self.session} is already in use.")
        if known:
            self.state = json.loads(read(f"{self.path}.json"))
            self.replies = self.state["replies"]
        elif flag("--resume"):
            error = f"No conversation found with session ID: {self.session}"
            self.result(is_error=True, errors=[error], startup_failure_reason="resume_target_not_found")
            sys.exit(error)

    def save(self):
        with open(f"{self.path}.new", "w") as file:
            json.dump(self.state, file)
        os.replace(f"{self.path}.new", f"{self.path}.json")

    def leave(self, code):
        for pid in self.tools:
            os.killpg(pid, signal.SIGKILL)
        if os.path.exists(f"{self.path}.json"):
            self.state["replies"] = self.replies
            self.save()
        os._exit(code)

    def line(self, type, **fields):
        return json.dumps({"type": type, **fields, "session_id": self.session}).encode() + b"\n"

    def emit(self, type, **fields):
        write(self.line(type, **fields))

    def system(self, subtype, **fields):
        self.emit("system", subtype=subtype, **fields)

    def assistant(self, block, **fields):
        message = {"role": "assistant", "model": "scripted", "content": [block], "usage": USAGE}
        return self.line("assistant", message=message, parent_tool_use_id=None, **fields)

    def by_model(self):
        names = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        return {"scripted": {name: n * self.replies for name, n in zip(names, USAGE.values(), strict=True)}}

    def result(self, **fields):
        self.emit("result", total_cost_usd=self.replies * USD, modelUsage=self.by_model(), **fields)

    def listen(self, timeout=None):
        ready, _, _ = select.select([self.wakeup, 0] if self.open else [self.wakeup], [], [], timeout)
        if self.wakeup in ready:
            os.read(self.wakeup, 4096)
        if 0 in ready:
            data = os.read(0, 1 << 20)
            self.open = bool(data)
            *lines, self.input = (self.input + data).split(b"\n")
            for line in filter(bytes.strip, lines):
                try:
                    self.receive(json.loads(line))
                except (ValueError, KeyError) as error:
                    print(f"Error parsing streaming input line: {error!r}", file=sys.stderr, flush=True)
                    self.leave(1)
        for pid in [pid for pid in self.background if self.reap(pid) is not None]:
            self.background.remove(pid)
            self.notified = True
            self.list_tasks()

    def receive(self, line):
        if line["type"] == "user":
            entry = {"text": line["message"]["content"], "uuid": line["uuid"], "time": time.time()}
            with open(f"{self.path}.jsonl", "a") as log:
                where = {"pid": os.getpid(), "cwd": os.getcwd(), "session": self.session}
                log.write(json.dumps(entry | where) + "\n")
            if line["uuid"] in self.state["seen"]:
                self.echo(line)
            elif line not in self.queue + self.unechoed:
                self.queue.append(line)
        elif line["type"] == "control_response":
            self.answers[line["response"]["request_id"]] = line["response"].get("response", {})
        elif line["type"] == "control_request":
            self.interrupted |= line["request"]["subtype"] == "interrupt"
            totals = {"total_cost_usd": self.replies * USD, "model_usage": self.by_model()}
            body = {"session": totals} if line["request"]["subtype"] == "get_usage" else {}
            response = {"subtype": "success", "request_id": line["request_id"], "response": body}
            self.emit("control_response", response=response)

    def wait(self, condition, poll=None):
        while not self.interrupted and not condition():
            self.listen(poll)
        if self.interrupted:
            raise Interrupted

    def take(self):
        """Moves the queued messages into the conversation."""
        script = json.loads(read(os.environ["SCRIPTED_AGENT_SCRIPT"]))
        while self.queue:
            message = self.queue.pop(0)
            if keyword := last_keyword(script, message["message"]["content"]):
                self.state.update(keyword=keyword, step=0)
            self.unechoed.append(message)
        self.steps = script.get(self.state["keyword"], [])
        self.save()

    def echo(self, message):
        self.emit("user", uuid=message["uuid"], message=message["message"], isReplay=True)

    def acknowledge(self):
        """A run that ends before this point has not seen the messages that it took."""
        self.state["seen"] += [message["uuid"] for message in self.unechoed]
        self.save()
        while self.unechoed:
            self.echo(self.unechoed.pop(0))

    def join(self):
        if self.queue:
            self.take()
            self.acknowledge()

    def turn(self):
        self.interrupted = self.notified = False
        self.take()
        self.system("init", apiKeySource=login().get("apiKeySource", "none"))
        try:
            while not (ending := self.step()):
                pass
        except Interrupted:
            self.acknowledge()
            ending = {"is_error": True, "terminal_reason": "aborted_tools"}
        self.result(**ending)

    def step(self):
        """Returns the result's fields if the step ends the turn."""
        step = next(iter(self.steps[self.state["step"] :]), DONE)
        if "stall" in step:
            self.wait(lambda: os.path.exists(step["stall"]), poll=0.05)
        if "error" in step and not passed(step):
            return self.fail(step)
        self.state["step"] += 1
        if "error" in step or "windows" in step:
            self.windows = step if "windows" in step else self.windows
            return None
        self.acknowledge()
        if "text" in step:
            self.reply({"type": "text", "text": step["text"]})
            return {"is_error": False, "terminal_reason": "completed", "result": step["text"]}
        if "tool" in step:
            self.use(step["tool"], step["input"])
        elif "lines" in step:
            self.count(step["lines"], step["interval"])
        elif "raw" in step:
            write(bytes.fromhex(step["raw"]) * step["repeat"] + b"\n")
        elif "exit" in step:
            print(step["stderr"], file=sys.stderr, flush=True)
            self.leave(step["exit"])
        return None

    def reply(self, block):
        self.replies += 1
        write(self.assistant(block))
        if step := self.windows:
            shares = step["windows"].items()
            readings = {name: {"utilization": used, "resetsAt": step["resets_at"]} for name, used in shares}
            self.emit("rate_limit_event", rate_limit_info={"status": "allowed", "unifiedWindows": readings})
            self.windows = None

    def fail(self, step):
        text = f"API Error: {step['error']} {step['message']}"
        error, detail = {"api_error_status": step["error"]}, {}
        if "resets_at" in step:
            text, error["api_error"] = "You've hit your 5-hour limit", "usage_limit_reached"
            limit = {"status": "rejected", "rateLimitType": "five_hour", "resetsAt": step["resets_at"]}
            detail = {"rate_limit_info": limit}
            self.emit("rate_limit_event", **detail)
        self.acknowledge()
        block = {"type": "text", "text": text}
        write(self.assistant(block, is_api_error_message=True, api_error_params=detail, **error))
        return {"is_error": True, "terminal_reason": "api_error", "result": text, **error}

    def count(self, lines, interval):
        template = self.assistant({"type": "text", "text": "line %d"})
        batch = 1 if interval else 1000
        for start in range(0, lines, batch):
            write(b"".join(template % n for n in range(start, min(start + batch, lines))))
            due = time.monotonic() + interval
            self.listen(interval)
            self.wait(lambda due=due: time.monotonic() >= due, poll=interval / 4)
            self.join()

    def use(self, name, input):
        id = f"toolu_{os.urandom(8).hex()}"
        self.reply({"type": "tool_use", "id": id, "name": name, "input": input})
        text, failed = "Interrupted", True
        try:
            answer = self.ask(id, name, input) if self.must_ask(name, input) else {"behavior": "allow"}
            if answer["behavior"] != "allow":
                text = answer["message"]
            elif name == "AskUserQuestion":
                text, failed = f"Answered: {json.dumps(answer['updatedInput']['answers'])}", False
            else:
                text, failed = self.bash(input)
        finally:
            block = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}
            self.emit("user", message={"role": "user", "content": [block]}, parent_tool_use_id=None)
        self.join()

    def must_ask(self, name, input):
        sandbox = json.loads(flag("--settings", "{}")).get("sandbox", {}).get("enabled")
        outside = input.get("dangerouslyDisableSandbox") or not sandbox
        return name == "AskUserQuestion" or (outside and flag("--permission-mode") == "acceptEdits")

    def ask(self, tool_id, name, input):
        id = os.urandom(16).hex()
        request = {"subtype": "can_use_tool", "tool_name": name, "input": input, "tool_use_id": tool_id}
        self.system("session_state_changed", state="requires_action")
        self.emit("control_request", request_id=id, request=request)
        try:
            self.wait(lambda: id in self.answers or not self.open)
        except Interrupted:
            self.emit("control_cancel_request", request_id=id)
            raise
        finally:
            self.system("session_state_changed", state="running")
        return self.answers.pop(id, {"behavior": "deny", "message": "Stream closed"})

    def bash(self, input):
        output = f"{self.path}.out"
        sink = os.devnull if input.get("run_in_background") else output
        files = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, sink, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        argv = ["bash", "-c", input["command"]]
        pid = os.posix_spawnp("bash", argv, os.environ, file_actions=files, setsid=True)
        self.tools.add(pid)
        if input.get("run_in_background"):
            self.background.add(pid)
            self.list_tasks()
            return f"Command running in background with ID: {pid}", False
        while (code := self.reap(pid)) is None:
            self.listen()
            if self.interrupted:
                os.killpg(pid, signal.SIGKILL)
        if self.interrupted:
            raise Interrupted
        text = read(output).decode(errors="replace").strip()
        return (
            f"Exit code {code}\n{text}".strip() if code else text or "(Bash completed with no output)"
        ), code != 0

    def reap(self, pid):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if not ended:
            return None
        self.tools.remove(pid)
        return os.waitstatus_to_exitcode(status)

    def list_tasks(self):
        self.system("background_tasks_changed", tasks=[{"task_id": str(pid)} for pid in self.background])


def main():
    if "auth" in sys.argv and flag("auth") == "status":
        print(json.dumps(login(), indent=2))
        sys.exit(not login()["loggedIn"])
    Agent().run()


if __name__ == "__main__":
    main()
