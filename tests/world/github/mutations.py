"""GraphQL's mutations. They refuse only what GitHub does: with no protection rule, a red change merges."""

from tests.world.github.faults import error, not_found
from tests.world.github.rest import MAX_BODY

_HEAD_MOVED = "Head branch was modified. Review and try the merge again."
_METHODS = {"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}


def _refuse_if(condition, words):
    if condition:
        raise error("UNPROCESSABLE", words)


def _target(github, id, typename="PullRequest"):
    node = github.node(id)
    if not node or node.typename != typename:
        raise not_found(id)
    _refuse_if(node.repository.is_archived, "Repository was archived so is read-only")
    return node


def _need_push(repo, mutation):
    if not repo.can_push(login := repo.github.login):
        raise error("FORBIDDEN", f"{login} does not have the correct permissions to execute `{mutation}`")


def _head_moved(pull, input):
    """The branch counts too, which is ahead while the pull request lags."""
    heads = {pull.head_repository.sha(pull.head_ref_name), input.get("expectedHeadOid") or pull.head_ref_oid}
    return heads != {pull.head_ref_oid}


def _ready_to_merge(github, input, mutation):
    pull = _target(github, input["pullRequestId"])
    _need_push(pull.repository, mutation)
    _refuse_if(pull.closed, "Pull Request is not mergeable")
    _refuse_if(_head_moved(pull, input), _HEAD_MOVED)
    _refuse_if(pull.is_draft, "Pull Request is still a draft")
    _refuse_if(pull.conflicts, "Pull Request is not mergeable")
    _refuse_if(objection := pull.rule.objection(pull), objection)
    return pull


def _merge(github, input):
    pull = _ready_to_merge(github, input, "MergePullRequest")
    method = (input.get("mergeMethod") or "merge").lower()
    _refuse_if(pull.merge_queue_entry, "Pull Request is in the merge queue")
    _refuse_if(pull.rule.queue, "Changes must be made through the merge queue")
    allowed = pull.repository.merge_methods
    _refuse_if(method not in allowed, f"{_METHODS[method]} are not allowed on this repository.")
    message = "\n\n".join(filter(None, (input.get("commitHeadline"), input.get("commitBody"))))
    try:
        pull.merge(method, by=github.login, via="api", message=message)
    except RuntimeError:
        # One commit can conflict where the branch as a whole does not.
        _refuse_if(method == "rebase", "This branch can't be rebased")
        raise
    return {"pull_request": pull, "actor": github.login}


def _enqueue(github, input):
    pull = _ready_to_merge(github, input, "EnqueuePullRequest")
    _refuse_if(not pull.rule.queue, f"No merge queue found for branch '{pull.base_ref_name}'")
    _refuse_if(pull.merge_queue_entry, "Pull request is already in the queue")
    pull.enqueue(github.login)
    return {"merge_queue_entry": pull.merge_queue_entry}


def _dequeue(github, input):
    pull = _target(github, input["id"])
    _need_push(pull.repository, "DequeuePullRequest")
    _refuse_if(not (entry := pull.merge_queue_entry), f"Failed to remove PR #{pull.number} from the queue")
    pull.eject("manual", github.login)
    return {"merge_queue_entry": entry}


def _update_branch(github, input):
    assert input.get("updateMethod") != "REBASE", "The fake updates a branch only by a merge"
    pull = _target(github, input["pullRequestId"])
    _need_push(pull.head_repository, "UpdatePullRequestBranch")
    _refuse_if(pull.closed, "Pull request is closed")
    _refuse_if(_head_moved(pull, input), "expected head sha didn\u2019t match current head ref.")
    _refuse_if(pull.conflicts, "merge conflict between base and head")
    _refuse_if(not pull.behind, "There are no new commits on the base branch.")
    pull.update_branch()
    return {"pull_request": pull}


def _reply(github, input):
    thread = _target(github, input["pullRequestReviewThreadId"], "PullRequestReviewThread")
    _refuse_if(not input["body"].strip(), "Body can't be blank")
    _refuse_if(len(input["body"]) > MAX_BODY, f"Body is too long (maximum is {MAX_BODY} characters)")
    return {"comment": thread.reply(input["body"], github.login)}


def _resolver(mutation):
    def resolve(_, context, input):
        return mutation(context.github, input) | {"client_mutation_id": input.get("clientMutationId")}

    return resolve


FIELDS = {
    "Mutation.mergePullRequest": _resolver(_merge),
    "Mutation.enqueuePullRequest": _resolver(_enqueue),
    "Mutation.dequeuePullRequest": _resolver(_dequeue),
    "Mutation.updatePullRequestBranch": _resolver(_update_branch),
    "Mutation.addPullRequestReviewThreadReply": _resolver(_reply),
}
