"""git's smart HTTP protocol and the Git LFS batch API, behind the token."""

import hashlib
import re
from base64 import b64encode

from tests.world.github.wire import Refusal, Response

_LFS_JSON = {"content-type": "application/vnd.git-lfs+json"}


def basic_auth(token):
    """The value of the Authorization header that git must send."""
    return f"Basic {b64encode(f'x-access-token:{token}'.encode()).decode()}"


def answer(github, call):
    scheme, _, credentials = call.headers.get("authorization", "").partition(" ")
    if f"{scheme.title()} {credentials}" != basic_auth(github.token):
        return Response(401, b"Invalid username or token.\n", {"www-authenticate": 'Basic realm="GitHub"'})
    found = re.fullmatch(r"/([^/]+/[^/]+?)(?:\.git)?/(.*)", call.path)
    repo = found and github.find(found[1])
    if not (repo and repo.ready):
        return Response(404, b"Repository not found.\n")
    if _writes(call) and (refusal := _write_refusal(repo)):
        return refusal
    match call.method, found[2].split("/"):
        case "GET", ["info", "refs"] if service := re.search(r"service=git-(\w+-pack)", call.target):
            return _advertise(repo, call, service[1])
        case "POST", ["git-upload-pack" | "git-receive-pack" as service]:
            return _exchange(repo, call, service.removeprefix("git-"))
        case "POST", ["info", "lfs", "objects", "batch"]:
            objects = [_lfs_plan(repo, call.json["operation"], item) for item in call.json["objects"]]
            return Response(200, {"transfer": "basic", "objects": objects}, _LFS_JSON)
        case "POST", ["info", "lfs", "locks", "verify"]:
            return Response(200, {"ours": [], "theirs": []}, _LFS_JSON)
        case "GET", ["info", "lfs", "objects", oid] if repo.git.lfs_path(oid).is_file():
            return Response(200, repo.git.lfs_path(oid).read_bytes())
        case "PUT", ["info", "lfs", "objects", oid]:
            if hashlib.sha256(call.body).hexdigest() != oid:
                raise Refusal(422, "The object does not match its id")
            repo.git.lfs_store(call.body)
            return Response(200)
    raise Refusal(404, "Not Found")


def _writes(call):
    uploads = call.path.endswith("/batch") and call.json["operation"] == "upload"
    return uploads or call.method == "PUT" or call.target.endswith("git-receive-pack")


def _write_refusal(repo):
    if repo.is_archived:
        return Response(403, b"This repository was archived so it is read-only.\n")
    if not repo.can_push(repo.github.login):
        return Response(403, f"Permission to {repo}.git denied to {repo.github.login}.\n".encode())
    return None


def _run(repo, call, service, *flags):
    env = {"GIT_PROTOCOL": call.headers.get("git-protocol", "")}
    # A refused fetch or push is reported in the output, for the client to show.
    return repo.git.run(service, "--stateless-rpc", *flags, ".", input=call.body, env=env, check=False)


def _advertise(repo, call, service):
    banner = f"# service=git-{service}\n".encode()
    body = b"%04x%b0000" % (len(banner) + 4, banner) + _run(repo, call, service, "--advertise-refs")
    return Response(200, body, {"content-type": f"application/x-git-{service}-advertisement"})


def _exchange(repo, call, service):
    body = _run(repo, call, service)
    if service == "receive-pack":
        repo.pushed()
    return Response(200, body, {"content-type": f"application/x-git-{service}-result"})


def _lfs_plan(repo, operation, item):
    plan = {"oid": item["oid"], "size": item["size"], "authenticated": True}
    stored = repo.git.lfs_path(item["oid"]).exists()
    if operation == "download" and not stored:
        return plan | {"error": {"code": 404, "message": "Object does not exist on the server"}}
    if operation == "upload" and stored:
        return plan
    href = f"{repo.git_url}/info/lfs/objects/{item['oid']}"
    header = {"Authorization": basic_auth(repo.github.token)}
    return plan | {"actions": {operation: {"href": href, "header": header}}}
