"""JSON-RPC on the socket, for good and bad clients."""

import json
import socket
import stat

import psutil
import pytest

from fleetd.protocol.methods import MAX_REQUEST_BYTES, METHODS
from tests.daemon.jobs import SOLVE
from tests.world.script import flood, say


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (b"{oops\n", -32700, "not JSON"),
        (b'"\xff"\n', -32700, "UTF-8"),
        (b"[" * 100_000 + b"\n", -32700, "not JSON"),
        (b"42\n", -32600, "not a JSON-RPC request"),
        (b"[]\n", -32600, "batch"),
        ({"id": 1, "method": "agent.list"}, -32600, "jsonrpc"),
        (request("agent.lst"), -32601, "the nearest is agent.list"),
        (request("agent.get"), -32602, "`agent`"),
        (request("agent.list", al=True), -32602, "`al`"),
        (request("agent.wait", agent="a", states=["dnoe"]), -32602, "dnoe"),
        (request("events.subscribe", after=99), -32602, "no event 99"),
        (request("events.list", after=10**30), -32602, "after"),
        (request("agent.get", agent="nobody"), 4, "no agent 'nobody'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_its_error_and_the_connection_lives(world, line, code, words):
    with world.connect() as connection:
        connection.send(line)
        error = connection.receive()["error"]
        assert error["code"] == code
        assert words in error["message"]
        assert connection.call("agent.list") == []


def test_a_request_past_the_limit(world):
    with world.connect() as connection:
        connection.send(request("agent.message", agent="a", text="x" * (3 * MAX_REQUEST_BYTES)))
        assert str(MAX_REQUEST_BYTES) in connection.receive()["error"]["message"]
    assert world.call("agent.list") == []


def test_batches_notifications_and_a_last_line_with_no_newline(world):
    with world.connect() as connection:
        notification = {"jsonrpc": "2.0", "method": "agent.list"}
        connection.send(notification)
        connection.send(json.dumps([request("agent.list", "a"), notification, request("nope", 2)]).encode())
        connection.socket.shutdown(socket.SHUT_WR)
        assert [(answer["id"], "result" in answer) for answer in connection.receive()] == [
            ("a", True),
            (2, False),
        ]
        assert connection.receive() is None


def test_socat(world, repo):
    repo.issue(1)
    world.start_daemon()
    line = json.dumps(request("agent.launch", ref="acme/api#1")) + "\r\n"
    answer = world.run("socat", "-t30", "-", f"UNIX-CONNECT:{world.socket_path}", input=line).stdout
    assert json.loads(answer)["result"]["name"] == "api-1"


def test_a_client_that_never_reads_holds_up_nobody_and_misses_nothing(world, launch):
    with world.connect() as deaf, world.connect() as greedy:
        deaf.call("events.subscribe", after=0)
        greedy.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            greedy.send((json.dumps(request("rpc.discover")).encode() + b"\n") * 100_000)
        job = launch(flood(50_000), *SOLVE).until_parked()
        assert psutil.Process(world.daemon_pid()).memory_info().rss < 80e6
        total = job.events()[-1]["seq"]
        assert [deaf.event()["seq"] for _ in range(total)] == list(range(1, total + 1))


def test_clients_that_go_away_leave_nothing_behind(world, launch):
    job = launch(*SOLVE).until_parked()
    daemon = psutil.Process(world.daemon_pid())
    for _ in range(20):
        with world.connect() as connection:
            connection.send(request("agent.wait", agent=job.name))
            connection.call("events.subscribe")
    world.until(lambda: len([c for c in daemon.net_connections("unix") if c.laddr]) == 1)


def test_many_waits_leave_room_for_other_calls(world, launch):
    job = launch(*SOLVE).until_parked()
    with world.connect() as connection:
        for id in range(100):
            connection.send(request("agent.wait", f"wait {id}", agent=job.name))
        assert connection.call("agent.get", agent="1")["state"] == "parked"
        job.pr.merge()
        assert {connection.receive()["result"]["state"] for _ in range(100)} == {"done"}


def test_events_by_agent_without_output_and_from_the_end(world, launch):
    first, second = launch(say("a")), launch(flood(5), say("b"))
    first.until("waiting"), second.until("waiting")
    quiet = world.call("events.list", agent=second.name, output=False)
    assert quiet == [event for event in second.events() if event["kind"] != "output"]
    assert world.call("events.list", agent=second.name, last=3) == second.events()[-3:]


def test_discover_describes_every_method(world):
    document = world.call("rpc.discover")
    assert [method["name"] for method in document["methods"]] == list(METHODS)
    params = document["methods"][0]["params"]
    assert params[0] == {"name": "ref", "required": True, "schema": {"type": "string"}}
    for part in json.dumps(document).split('"#/components/schemas/')[1:]:
        assert part.partition('"')[0] in document["components"]["schemas"]


def test_the_socket_is_private_and_no_port_is_open(world):
    world.fleet_home.chmod(0o755)
    daemon = psutil.Process(world.start_daemon())
    assert stat.S_IMODE(world.fleet_home.stat().st_mode) == 0o700
    assert daemon.net_connections("inet") == []
