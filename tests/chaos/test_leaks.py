"""No token, secret or unlisted variable gets anywhere that another could read it."""

import json
import secrets
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress

import psutil

from tests.daemon.jobs import SOLVE, Job
from tests.world.script import bash


def forms(secret):
    """As it is, and in base64 wherever it starts within the encoded text."""
    plain = secret.encode()
    return [plain, *(b64encode(bytes(shift) + plain)[4:-4] for shift in range(3))]


@contextmanager
def command_lines(daemon):
    """Those of every process that descends from the daemon."""
    seen, over = set(), threading.Event()

    def sample():
        while not over.wait(0.001):
            for process in psutil.Process(daemon).children(recursive=True):
                with suppress(psutil.Error):
                    seen.add(" ".join(process.cmdline()))

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield seen
    finally:
        over.set()
        sampler.join()


def files(root):
    found = {}
    for path in root.rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file():
                found[str(path)] = path.read_bytes()
    return found


def test_a_whole_job_leaks_nothing(world, github, repo):
    hidden = {"token": github.token, "secret": secrets.token_hex(16), "unlisted": secrets.token_hex(16)}
    listed, root = secrets.token_hex(16), world.root
    store = world.fleet_home / "secrets.env"
    store.touch(0o600)
    store.write_text(f"DEPLOY_KEY={hidden['secret']}\nLISTED={listed}\n")

    def dump(name):
        return f"env > {root}/{name}.env; git config --list >> {root}/{name}.env"

    notify = f"cat >> {root}/notices; until [ -e {root}/sampled ]; do sleep 0.1; done"
    world.configure(
        profiles={"claude": {"pass_env": ["LISTED"]}},
        notify={"command": notify, "events": ["pr", "done"]},
        repos={str(repo): {"setup": dump("setup"), "teardown": dump("teardown")}},
    )
    job = Job(world, repo, [bash(f"{dump('agent')}; env"), *SOLVE])
    with command_lines(world.start_daemon(env={"UNLISTED": hidden["unlisted"]})) as seen:

        def until_sampled(words):
            world.until(lambda: any(words in line for line in list(seen)), f"a process with {words!r}")

        # A failure of each kind too, since an error's text is where a token would be quoted.
        github.fail("git-receive-pack", 500), github.fail("POST /repos/acme/api/pulls", 502)
        with github.hold("git-upload-pack") as fetch, github.hold("git-receive-pack") as push:
            job.launch()
            until_sampled(" fetch "), fetch.release()
            until_sampled(" push "), push.release()
        until_sampled("/notices"), (root / "sampled").touch()
        job.until_parked().pr.merge()
        job.until("done")
        places = {
            f"{path}, before clean-up": data for path, data in files(root).items() if path != str(store)
        }
        assert not job.clean()["kept"]
        for command in ("doctor", "daemon status", "status --json", "metrics", f"logs {job.name}"):
            done = world.ctl(*command.split(), check=False)
            places[command] = (done.stdout + done.stderr).encode()
    store.unlink()
    places |= files(root) | {"events": json.dumps(world.events()).encode()}
    places |= {f"the process {line}": line.encode() for line in seen}
    leaks = [
        (name, place)
        for name, secret in hidden.items()
        for place, data in places.items()
        if any(form in data for form in forms(secret))
    ]
    assert leaks == []
    assert listed.encode() in places[f"{root}/agent.env"], "the search would not have found a leak"
    assert all(b"FLEET_AGENT=" in places[f"{root}/{name}.env"] for name in ("setup", "teardown"))
