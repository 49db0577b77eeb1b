"""The bare git repository behind a fake repository."""

import hashlib
import os
import subprocess
import tempfile
import time
from typing import NamedTuple

_CONFIG = """\
[user]
name = GitHub
email = noreply@github.invalid
[core]
fsync = none
[gc]
auto = 0
[receive]
hideRefs = refs/pull
autogc = false
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
"""


class Comparison(NamedTuple):
    behind: bool
    conflicts: bool


class Bare:
    def __init__(self, path, default_branch):
        self.path = path
        self.lfs = path / "lfs/objects"
        (path / "hooks").mkdir(parents=True)
        self.run("init", "--bare", "--template=", f"--initial-branch={default_branch}")
        with (path / "config").open("a") as config:
            config.write(_CONFIG)

    def run(self, *args, input=b"", check=True, env=None):
        """Run git, cut off from this machine's own git settings, and return its output."""
        clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *args],
            cwd=self.path,
            input=input,
            capture_output=True,
            env=clean | (env or {}),
            start_new_session=True,  # out of the reach of Ctrl-C, which would pass for a crash of the fake
        )
        if check and done.returncode:
            raise RuntimeError(f"git {args} failed:\n{(done.stdout + done.stderr).decode()}")
        return done.stdout

    def text(self, *args, **options):
        return self.run(*args, **options).decode().strip()

    def resolve(self, revision):
        return self.text("rev-parse", "--quiet", "--verify", revision, check=False) or None

    def tip(self, branch):
        """Polls ask for this too often to start git. Refs are never packed here."""
        try:
            return (self.path / "refs/heads" / branch).read_text().strip()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    def take(self, source, sha, ref):
        """Point a ref at a commit of this or another repository."""
        if source is self:
            self.run("update-ref", ref, sha)
        else:
            self.fetch(source, f"+{sha}:{ref}")

    def compare(self, base, heads):
        """How each pull request's head stands to a commit, by two runs of git however many they are."""
        current = self.text("for-each-ref", "--format=%(objectname)", "--contains", base, "refs/pull").split()
        found = dict.fromkeys(heads, Comparison(behind=False, conflicts=False))
        if behind := list(found.keys() - current):
            flags = ("--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories")
            merges = self.run("merge-tree", *flags, input="".join(f"{base} {h}\n" for h in behind).encode())
            for head, merge in zip(behind, merges.split(b"\0\0")[:-1], strict=True):
                found[head] = Comparison(behind=True, conflicts=merge.startswith(b"0"))
        return found

    def fetch(self, source, *refspecs):
        self.run("fetch", "--quiet", "--no-tags", "--no-auto-gc", source.path, *refspecs)

    def commit(self, branch, parent, files, message, author):
        def data(content):
            return b"data %d\n%b\n" % (len(content), content)

        committer = f"{author} <{author}@example.invalid> {int(time.time())} +0000"
        stream = [f"commit refs/heads/{branch}\ncommitter {committer}\n".encode(), data(message.encode())]
        if parent:
            stream.append(f"from {parent}\n".encode())
        for path, content in files.items():
            if content is None:
                stream.append(f"D {path}\n".encode())
            elif isinstance(content, Bare):
                stream.append(f"M 160000 {content.resolve('HEAD')} {path}\n".encode())
            else:
                blob = content.encode() if isinstance(content, str) else content
                mode = 755 if blob.startswith(b"#!") else 644
                stream += [f"M {mode} inline {path}\n".encode(), data(blob)]
        self.run("fast-import", "--quiet", input=b"".join(stream))

    def merge(self, base, head, method, message):
        """Bring a commit into a branch, as each of GitHub's three buttons does. A conflict raises."""
        old = self.tip(base)
        steps = {
            "merge": [("merge", "--no-ff", "-m", message, head)],
            "squash": [("merge", "--squash", head), ("commit", "--allow-empty", "-m", message)],
            "rebase": [("rebase", "--force-rebase", old, head)],
        }[method]
        with tempfile.TemporaryDirectory(dir=self.path) as tree:
            self.run("worktree", "add", "--detach", tree, old)
            for step in steps:
                self.run("-C", tree, *step)
            new = self.text("-C", tree, "rev-parse", "HEAD")
        self.run("worktree", "prune")
        self.run("update-ref", f"refs/heads/{base}", new, old)
        return new

    def reject_pushes(self, words):
        hook = self.path / "hooks/pre-receive"
        hook.unlink(missing_ok=True)
        if words:
            (self.path / "rejection").write_text(f"{words}\n")
            hook.write_text("#!/bin/sh\ncat rejection >&2\nexit 1\n")
            hook.chmod(0o755)

    def lfs_path(self, oid):
        return self.lfs / oid[:2] / oid[2:4] / oid

    def lfs_store(self, content):
        path = self.lfs_path(hashlib.sha256(content).hexdigest())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path.name
