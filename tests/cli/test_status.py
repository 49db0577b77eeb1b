"""`status` and `diff`, and what every report has in common."""

import json
import os
import subprocess
import sys
from pathlib import Path

from rich.cells import cell_len

from tests.cli.rig import ACTIVE, HOSTILE, rows
from tests.world.script import api_error, bash, gate, say, unsandboxed


def test_an_empty_fleet_is_a_success(world, fleet):
    assert world.ctl("status").stdout == ""
    assert world.ctl_json("status") == []
    code, shown = fleet.on_terminal("status")
    assert code == 0 and "fleetctl launch" in shown


def test_the_table_in_each_form(world, fleet):
    parked = fleet.agent("PUBLISH", "parked")
    asking = fleet.agent("PERMISSION", "waiting")
    first, second = rows(world.ctl("status").stdout)
    assert first[:4] == [asking, "waiting", "", ""]
    assert "touch granted" in first[6] and first[6].endswith(f"(fleetctl approve {asking})")
    assert second[:3] == [parked, "parked", f"#{fleet.repo.pulls[0].number}"]
    assert [agent["name"] for agent in world.ctl_json("status")] == [asking, parked]
    assert world.ctl_json("status", "acme/api#1")["pr"]["state"] == "open"

    assert "\x1b[33mwaiting" in fleet.on_terminal("status")[1]
    _, plain = fleet.on_terminal("status", env={"NO_COLOR": "1"})
    assert "\x1b" not in plain
    header, *lines, github = plain.splitlines()
    assert github.startswith("GitHub: 1 open pull request, ")
    assert dict(rows(world.ctl("daemon", "status").stdout))["github"].startswith("1 open pull request, ")
    assert header.split() == ["AGENT", "STATE", "PR", "CI", "COST", "AGE", "NOW"]
    assert [line.index("$") for line in lines] == [header.index("COST")] * 2


def test_disk_use_in_each_form(world, fleet):
    name = fleet.agent("WORK")
    Path(world.agent(name)["worktree"], "large").write_bytes(os.urandom(3_000_000))
    agent, *totals = rows(world.ctl("status", "--disk").stdout)
    assert agent[0] == name and 3e6 < int(agent[6]) < 4e6
    assert [row[0] for row in totals] == ["agents", "mirrors", "state", "free"]
    assert totals[0][6] == agent[6] and all(len(row) == len(agent) and int(row[6]) for row in totals)
    found = world.ctl_json("status", "--disk")
    assert found["agents"][0]["name"] == name and found["disk"]["agents"][name] > 3e6
    header, line, total = fleet.on_terminal("status", "--disk", env={"NO_COLOR": "1"})[1].splitlines()
    size = line[header.index("DISK") : header.index("NOW")].strip()
    assert size.startswith("3.") and size.endswith(" MB") and total.startswith(f"Disk: agents {size}, ")
    for args in ([name], ["--since", "1h"]):
        assert world.ctl("status", "--disk", *args, check=False).returncode == 2


def test_a_long_request_is_cut_in_the_table_and_whole_in_the_detail(world, fleet):
    command = "echo " + "漢字" * 200 + "\necho the-end"
    fleet.script(LONG=[unsandboxed(command)])
    name = fleet.agent("LONG", "waiting")
    for columns in (100, 60):
        _, shown = fleet.on_terminal("status", env={"NO_COLOR": "1", "COLUMNS": str(columns)})
        assert max(map(cell_len, shown.splitlines())) == columns
        assert f"(fleetctl approve {name})" in shown
    _, detail = fleet.on_terminal("status", name)
    assert "漢字" * 200 in detail and "echo the-end" in detail and f"fleetctl deny {name}" in detail
    assert "echo the-end" in dict(rows(world.ctl("status", name).stdout))["asks"]


def test_the_detail_has_the_report_and_the_last_words(world, fleet):
    fields = dict(rows(world.ctl("status", fleet.agent("REPORT", "done")).stdout))
    assert "Nothing to change." in fields["report"] and fields["last words"] == "A duplicate."


def test_the_text_of_others_stays_text(world, fleet):
    fleet.script(HOSTILE=[bash(f"printf %s '{HOSTILE}' > .fleet/x; cat .fleet/x"), say(HOSTILE)])
    name = fleet.agent("HOSTILE", "waiting", title=HOSTILE)
    commands = {("status",): 7, ("status", name): 2, ("logs", name): 5, ("launch", "acme/api#1"): 3}
    for command, fields in commands.items():
        piped = world.ctl(*command).stdout
        assert {len(row) for row in rows(piped)} == {fields}
        as_json = world.ctl(*command, "--json").stdout
        for output in (piped, as_json, fleet.on_terminal(*command, env={"COLUMNS": "200"})[1]):
            assert "[bold]f[/x]" in output
            assert not [sequence for sequence in (*ACTIVE, "\r") if sequence in output]
    assert world.ctl_json("status", name)["last_words"] == HOSTILE


def test_a_refused_config_is_a_warning_beside_the_json(world):
    world.start_daemon()
    world.configure(max_agnets=3)
    world.until(lambda: world.call("daemon.status")["config_error"], "the refusal")
    done = world.ctl("status", "--json")
    assert json.loads(done.stdout) == [] and "max_agnets" in done.stderr


def test_an_unknown_agent_is_exit_code_4(world):
    common = ("status", "watch", "logs", "diff", "approve", "deny", "restart", "cleanup")
    for command in (*common, "merge", "hold", "forward", "bump", "restore"):
        done = world.ctl(command, "nobody", check=False)
        assert (done.returncode, done.stdout) == (4, "") and "nobody" in done.stderr


def test_a_piped_diff_applies_and_a_terminal_is_spared_its_escapes(world, fleet):
    fleet.script(ODD=[bash(r"printf 'one\r\n\033[2J\ttwo \303\251 \351' > odd.txt"), gate(fleet.gate)])
    name = fleet.agent("ODD")
    odd = Path(world.agent(name)["worktree"], "odd.txt")
    world.until(lambda: odd.exists() and odd.read_bytes(), "the file")
    checkout = world.checkout(fleet.repo)
    world.run("sh", "-c", f"fleetctl diff {name} | git apply", cwd=checkout)
    assert (checkout / "odd.txt").read_bytes() == odd.read_bytes()
    _, shown = fleet.on_terminal("diff", name)
    assert "\x1b[32m+one" in shown and "\x1b[2J" not in shown
    assert "1 file changed" in world.ctl_json("diff", name, "--stat")["patch"]


def test_a_closed_pipe_is_a_success(world, fleet):
    name = fleet.agent("REPORT", "done")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        for args in (["status"], ["logs", name], ["watch"], ["--help"]):
            command = [world.bin / "fleetctl", *args]
            done = subprocess.run(command, env=world.env, stdout=closed, stderr=subprocess.PIPE, timeout=60)
            assert (done.returncode, done.stderr) == (0, b"")


def test_everyday_commands_import_nothing_heavy(world, fleet):
    name = fleet.agent("WORK")
    for line in (
        "status --json",
        "status",
        "usage --days 30",
        "health",
        "metrics",
        f"logs {name} -n 5",
        f"message {name} hi",
        f"message {name} --template status",
        f"merge {name} --no-auto",
        "launch acme/api#1",
        "launch acme/api --label fleet --auto-merge",
        "issues acme/api --label bug",
        f"wait {name} --for running",
    ):
        report = world.run(sys.executable, "-X", "importtime", "-m", "fleetctl", *line.split()).stderr
        imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert "typer" in imported
        assert not imported & {"pydantic", "rich.console", "tomlkit", "psutil", "fleetd.config"}


def test_the_summary_in_each_form(world, fleet):
    assert "none needs you" in fleet.on_terminal("status", "--since", "12h")[1]
    fleet.script(CRASH=[api_error(400)])
    merged = fleet.agent("PUBLISH", "parked")
    world.until(lambda: fleet.repo.pulls, "a pull request")[0].merge()
    world.until_state(merged, "done")
    reported, asking = fleet.agent("REPORT", "done"), fleet.agent("QUESTION", "waiting")
    failed, stopped = fleet.agent("CRASH", "failed"), fleet.agent("WORK")
    world.ctl("stop", stopped)

    lines = {row[0]: row[1:] for row in rows(world.ctl("status", "--since", "12h").stdout)}
    assert lines["merged"] == [merged, "#2", "Fix the thing"]
    assert lines["reported"] == [reported, "", "Nothing to change."]
    assert lines["waiting"][2].endswith(f"(fleetctl message {asking} TEXT)")
    assert (lines["failed"][0], lines["stopped"][0]) == (failed, stopped)
    assert lines["spent"][2] == f"${world.ctl_json('status', '--since', '12h')['cost_usd']:.2f}"
    assert world.ctl_json("status", "--since", "0")["merged"] == []
    _, shown = fleet.on_terminal("status", "--since", "12h", env={"NO_COLOR": "1"})
    assert shown.startswith("Waiting for you (1)\n") and f"fleetctl message {asking} TEXT\n" in shown
    assert "Merged (1)" in shown and f"Spent {lines['spent'][2]}" in shown and "GitHub:" not in shown
    for args in (["--since", "dawn"], ["--since", "1h", merged]):
        assert world.ctl("status", *args, check=False).returncode == 2
