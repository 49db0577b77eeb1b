"""What must be true after a storm. Each finding is a claim with its counts, and the faults that deny it."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from tests.chaos.storm import LINES, REPLIES, REVISE, SOLVE
from tests.world.script import received
from tests.world.scripted_agent import SESSIONS


def findings(storm):
    world, counts = storm.world, storm.counts
    agents, events = world.call("agent.list", all=True), world.events()
    launched = [story for story in storm.stories if story.name]
    now = {agent["issue"]: f"{agent['state']} ({agent['reason']}): {agent['now'][:200]}" for agent in agents}
    yield (
        f"{counts['kills']} kills ({counts['kills in start-up']} in start-up), with "
        f"{mean(storm.working):.1f} agents running on average; {counts['jobs finished']} jobs were "
        f"merged and cleaned up, {counts['jobs finished under fire']} of them before the last kill",
        [f"{story.fault}; {now.get(story.issue.number)}" for story in storm.stories if story.fault],
    )
    yield (
        f"{len(launched)} acknowledged launches have one agent each",
        _differences([story.name for story in launched], [agent["name"] for agent in agents]),
    )
    yield from _messages(world, launched)
    yield from _events(storm, events, launched)
    states = [event for event in events if event["kind"] == "state"]
    yield (
        f"no agent crashed or failed in {len(states)} changes of state",
        [str(e) for e in states if e["state"] in ("failed", "stopped") or e["reason"] == "crashed"],
    )
    yield (
        f"no worktree had two of the {len({entry['pid'] for entry in received(world.home)})} runs at once",
        [path.name for path in world.home.glob("*.twice")],
    )
    yield from _github(storm, agents)
    left = [process for process in world.processes() if process.pid != world.daemon_pid()]
    yield (
        "no process, worktree or branch is left, and the daemon reports no problem",
        [
            *map(str, left),
            *map(str, world.fleet_home.glob("data/agents/*")),
            *(branch for branch in storm.repo.branches() if branch != "main"),
            *world.call("daemon.health")["problems"],
        ],
    )


def _differences(wanted, found):
    wanted, found = Counter(wanted), Counter(found)
    return [
        *(f"missing: {str(item)[:80]}" for item in wanted - found),
        *(f"too many: {str(item)[:80]}" for item in found - wanted),
    ]


def _messages(world, stories):
    """By the agents' own records. The program acts once on an id, however often it reads it."""
    sessions = (json.loads(path.read_text()) for path in (world.home / SESSIONS).glob("*.json"))
    taken = {id for session in sessions for id in session["seen"]}
    read = received(world.home)
    once = {entry["uuid"]: entry for entry in read if entry["uuid"] in taken}
    acted = Counter((Path(entry["cwd"]).name, entry["text"]) for entry in once.values())
    sent = [(story.name, text) for story in stories for text in story.messages]
    yield (
        f"{len(sent)} acknowledged messages ({sum(len(text) >= 100_000 for _, text in sent)} of 100-400 kB) "
        "were acted on, whole",
        [f"{name} lost {text[:30]}" for name, text in sent if not acted[name, text]],
    )
    yield (
        f"none of {len(acted)} messages was acted on twice ({len(read) - len(once)} repeats were ignored)",
        [f"{name}, {count} times: {text[:30]}" for (name, text), count in acted.items() if count > 1],
    )
    yield (
        "each agent got its issue once, and its review once",
        _differences(
            [(story.name, word) for story in stories for word in (SOLVE, REVISE)],
            [(name, word) for name, text in acted.elements() for word in (SOLVE, REVISE) if word in text],
        ),
    )


def _events(storm, events, stories):
    yield (
        f"{len(events)} events have no gap and no repeat",
        _differences(range(1, len(events) + 1), [event["seq"] for event in events]),
    )
    yield (
        f"a subscriber got the same events in order, over {storm.counts['subscriptions']} connections",
        [] if storm.heard == events else [f"it got {len(storm.heard)}, and they differ"],
    )
    lines = defaultdict(list)
    for event in events:
        if event["kind"] == "output" and event["text"].startswith("line "):
            lines[event["agent"]].append(event["text"])
    wanted = [f"line {n}" for n in range(LINES)] * len(REPLIES)
    yield (
        f"{sum(map(len, lines.values()))} numbered lines of output are there once, in order",
        [f"{s.name}: {_differences(wanted, lines[s.name])[:3]}" for s in stories if lines[s.name] != wanted],
    )


def _github(storm, agents):
    pulls = storm.repo.pulls
    yield (
        f"{len(pulls)} pull requests are one for each agent, all merged",
        _differences([(a["branch"], "MERGED") for a in agents], [(p.head_ref_name, p.state) for p in pulls]),
    )
    replies = {agent["name"]: storm.replies(agent) for agent in agents if agent["pr"]}
    yield (
        f"{sum(map(len, replies.values()))} replies were posted once each",
        [f"{name}: {texts}" for name, texts in replies.items() if texts != REPLIES],
    )
    work = {agent["name"]: storm.repo.read("main", agent["name"]) for agent in agents}
    yield (
        f"{len(work) * len(REPLIES)} commits' work is on the base branch",
        [f"{name}: {text!r}" for name, text in work.items() if text != "more\n" * len(REPLIES)],
    )
