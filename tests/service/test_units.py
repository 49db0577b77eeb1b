"""The units in contrib/, as they are and as `service install` fills them in; and the notices to systemd."""

import plistlib
import socket
import sys
from pathlib import Path

import pytest

from fleetctl.service import PROGRAM, template
from fleetctl.service_launchd import Launchd
from fleetctl.service_systemd import Systemd
from fleetd.protocol.errors import FleetError

ODD = "a b %h 100% $HOME é"


def verify(world, text):
    (unit := world.root / "fleetd.service").write_bytes(text)
    command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", unit]
    return world.run(*command, env={"XDG_RUNTIME_DIR": str(world.root)}, check=False)


def link_to_python(path):
    path.parent.mkdir(parents=True)
    path.symlink_to(sys.executable)
    return str(path)


def test_the_unit_is_valid_and_a_misspelt_key_is_not(world):
    link_to_python(world.home / ".local/bin/fleetd")
    unit = template("systemd/fleetd.service")
    assert verify(world, unit).returncode == 0
    misspelt = verify(world, unit.replace(b"KillMode=", b"KilMode="))
    assert misspelt.returncode == 1 and "KilMode" in misspelt.stderr


def test_the_filled_unit_is_valid(world):
    program = link_to_python(world.root / ODD / "python")
    done = verify(world, Systemd().render([program, "-P"], {"PATH": f'/{ODD}:/q"\\\nKillMode=x'}))
    assert (done.returncode, done.stderr) == (0, "")
    with pytest.raises(FleetError, match="quote"):
        Systemd().render(["/it's/python"], {})


@pytest.mark.parametrize("kind", [Systemd, Launchd])
def test_a_unit_gets_settings_and_no_credentials(kind, monkeypatch, tmp_path):
    variables = {"PATH": f"/{ODD}:.::/bin", "FLEET_HOME": f"/{ODD}", "SSL_CERT_FILE": "/ca.pem"}
    variables |= {
        "http_proxy": "http://localhost:3",
        "HTTPS_PROXY": "u:s3cret@localhost",
        "GH_TOKEN": "s3cret",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    service = kind()
    env = service.environment()
    assert (env["PATH"], env["FLEET_HOME"]) == (f"/{ODD}:/bin", f"/{ODD}")
    service.path = tmp_path / "unit"
    service.path.write_bytes(text := service.render([f"/{ODD}/python", "-P"], env))
    assert b"s3cret" not in text and b"/ca.pem" in text and b"localhost:3" in text
    assert service.program() == [f"/{ODD}/python", "-P"]


def test_the_plist_parses():
    job = plistlib.loads(Launchd().render(PROGRAM, {"PATH": "/a&b<"}))
    assert job.keys() == plistlib.loads(template("launchd/fleetd.plist")).keys()
    assert job["EnvironmentVariables"] == {"PATH": "/a&b<", "FLEET_SERVICE": "1"}
    assert job["AbandonProcessGroup"] and job["KeepAlive"] == {"SuccessfulExit": False}


def test_with_no_manager_nothing_is_installed(world):
    done = world.ctl("service", "install", env={"XDG_RUNTIME_DIR": str(world.root)}, check=False)
    assert done.returncode == 1 and "nothing was installed" in done.stderr
    assert not (world.home / ".config").exists()
    assert world.ctl("service", "status", check=False).returncode == 3 and not world.processes()


@pytest.mark.parametrize("prefix", ["", "@"])
def test_notices_reach_the_manager_and_its_variables_reach_no_child(world, prefix):
    address, seen = f"{prefix}{world.root}/notify", world.root / "seen"
    world.configure(secrets_command=f"env > {seen}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(30)
        world.start_daemon({"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000", "LISTEN_FDS": "0"})
        notices = [manager.recv(99) for _ in range(4)]
        assert sorted(notices) == [b"READY=1", *[b"WATCHDOG=1"] * 3]
        world.call("daemon.stop")
        world.until(lambda: manager.recv(99) == b"STOPPING=1")
    names = {line.partition("=")[0] for line in Path(seen).read_text().splitlines()}
    assert "PATH" in names and not names & {"NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDS"}
