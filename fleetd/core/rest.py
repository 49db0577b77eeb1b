"""What to do with the work that an agent leaves behind when it comes to rest."""

from fleetd.core import remarks
from fleetd.core.agent import Agent, Ending
from fleetd.core.draft import Draft
from fleetd.core.lifecycle import Trigger
from fleetd.core.operator import drop_publishing
from fleetd.core.rows import Need, OpenPr, Push
from fleetd.core.work import Handover, Risks, Work
from fleetd.protocol.types import ENDED

MAX_TITLE = 256


def would_push(agent: Agent, work: Work) -> bool:
    change = agent.change
    ready = change.open or change.description or agent.fresh("pr", work.pr)
    return bool(ready and work.commits and not work.unfinished and work.tip != change.published)


def settle(draft: Draft, work: Work, risks: Risks) -> None:
    agent, change = draft.agent, draft.agent.change
    agent.settled = True
    drop_publishing(draft)
    change.pr_pulse = None  # news that came during its turn has waited for this
    if work.unfinished:
        _remind(draft, "unfinished", f"its turn ended with {work.unfinished}", what=work.unfinished)
        return
    if work.commits and not change.pr:
        change.description = _consume(agent, "pr", work.pr) or change.description
    if change.open or (work.commits and change.description):
        _publish(draft, work, risks)
    elif work.commits:
        _remind(draft, "undescribed", "it has commits, but wrote no .fleet/pr.md")
    elif report := _consume(agent, "report", work.report):
        agent.report, agent.ending = report, Ending(Trigger.FINISH, "report", report.strip()[:200])
    else:
        agent.need = Need("question", agent.last_words or "its turn ended with no commit and no words")


def settle_merged(draft: Draft, unpublished: str | None) -> None:
    agent = draft.agent
    assert agent.change.pr
    agent.settled, agent.requests = True, ()
    draft.drop(*agent.outbox if agent.state not in ENDED else ())
    merged = f"#{agent.change.pr.number} was merged"
    if not unpublished:
        agent.ending = Ending(Trigger.FINISH, "merged", merged)
    elif agent.state not in ENDED:
        agent.need = Need("unpublished", f"{merged}, but the worktree still has {unpublished}")


def _publish(draft: Draft, work: Work, risks: Risks) -> None:
    agent, change = draft.agent, draft.agent.change
    agent.reminded = ()
    if would_push(agent, work):
        draft.enqueue(
            Push(work.tip, tuple(commit.split()[0] for commit in risks.dropped), blocked=_hold(draft, risks))
        )
    if not change.pr:
        draft.enqueue(OpenPr())
    elif not work.commits and work.tip != change.published:
        # Pushing this would empty the pull request, and GitHub would close it.
        agent.need = Need("unpublished", f"its branch now has no commit beyond {change.base}; not pushed")
    if reply := _consume(agent, "reply", work.reply):
        for comment in remarks.replies(reply, change.threads):
            draft.enqueue(comment)


def _hold(draft: Draft, risks: Risks) -> Need | None:
    agent, why = draft.agent, []
    if not agent.change.pushed and not agent.issue.trusted:
        why.append("the issue is an outsider's")
    if not agent.change.pushed and draft.settings.publish == "ask":
        why.append('publish is "ask"')
    if risks.workflows:
        why.append(f"it changes CI: {', '.join(risks.workflows)}")
    if risks.secrets:
        why.append(f"it holds a copied secret: {', '.join(risks.secrets)}")
    if risks.dropped:
        why.append(f"it drops someone else's commits: {', '.join(risks.dropped)}")
    return Need("approval", f"push {agent.change.branch} ({'; '.join(why)})") if why else None


def _remind(draft: Draft, template: str, given_up: str, **values: str) -> None:
    if template in draft.agent.reminded:
        draft.agent.need = Need("unpublished", given_up)
    else:
        draft.agent.reminded += (template,)
        draft.tell(template, interrupt=False, **values)


def _consume(agent: Agent, name: str, file: Handover | None) -> str | None:
    if file and (text := agent.fresh(name, file)):
        agent.consumed = (*(old for old in agent.consumed if old[0] != name), (name, file.stamp))
        agent.saved_turns = -1  # a snapshot that still had the file would hand it over again
        return text
    return None


def title_and_body(description: str, issue: int) -> tuple[str, str]:
    first, _, rest = description.strip().partition("\n")
    title, body = first.removeprefix("# ").strip(), rest.strip()
    if len(title) > MAX_TITLE:
        title, body = f"{title[: MAX_TITLE - 1]}…", description.strip()
    closes = f"Closes #{issue}"
    return title, body if body.endswith(closes) else f"{body}\n\n{closes}".lstrip()
