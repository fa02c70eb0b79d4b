import json
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from gateway.cli import launch
from gateway.cli.main import main


def command(*words, **environment):
    return CliRunner().invoke(main, list(map(str, words)), env=environment)


def test_the_demo_shows_no_fatal_transition_beside_an_unshielded_wreck(tmp_path):
    done = subprocess.run(
        [*launch.GATEWAY, "demo", "--steps=100", "--data=kept"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    shielded, bare = next(line for line in done.stdout.splitlines() if line.startswith("Fatal")).split()[-2:]
    assert int(shielded) == 0 < int(bare)
    logs = [json.loads(line) for line in (tmp_path / "kept/gateway.log").read_text().splitlines()]
    assert "handover" in {each["event"] for each in logs}
    assert command("audit", "--data", tmp_path / "kept", "--head", logs[-1]["head"]).exit_code == 0


def test_run_status_and_mode_talk_to_the_service(serve):
    gateway = serve()
    data = ("--data", gateway.data)
    assert "20 steps" in command("run", "reckless", *data, "--steps", 20).stdout
    assert "backup: the mode is backup" in command("mode", "backup", *data).stdout
    refused = command("run", "random", *data)
    assert (refused.exit_code, "gateway mode active" in refused.stderr) == (2, True)
    token = command("token", "issue", "day shift", *data).stdout.split()[-1]  # the service logs to this process
    assert command("mode", "active", "--url", gateway.agent.url, GATEWAY_TOKEN=token).exit_code == 0
    assert json.loads(command("status", *data, "--json").stdout)["mode"] == "active"
    assert "No transitions" in command("surprise", "accept", *data).stderr
    gateway.stop()
    assert "day shift" in command("token", "list", *data).stdout
    assert command("token", "revoke", "day shift", *data).exit_code == 0
    assert "day shift" not in command("token", "list", *data).stdout


def test_status_waits_for_a_gateway_that_is_yet_to_start(serve, tmp_path, monkeypatch):
    words = ("status", "--data", tmp_path / "data", "--wait")
    with subprocess.Popen([*launch.GATEWAY, *words], stdout=subprocess.PIPE, text=True) as waiting:
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(0.5)
        gateway = serve()
        assert "connected" in waiting.communicate()[0]
    gateway.stop()
    monkeypatch.setattr("gateway.cli.status.WAIT_SECONDS", 0.1)
    late = command(*words)
    assert (late.exit_code, "No gateway is running" in late.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["status"], "--data"),
        (["status", "--data", "nowhere"], "No gateway is running"),
        (["status", "--url", "http://127.0.0.1:1"], "GATEWAY_TOKEN"),
        (["run", "wreckless", "--data", "nowhere"], "reckless"),
        (["token", "list", "--data", "nowhere"], "not a gateway's data folder"),
    ],
)
def test_a_mistake_gets_a_plain_message(words, message):
    result = command(*words, GATEWAY_TOKEN="")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_taking_the_agent_off_imports_nothing_heavy():
    code = "import sys, gateway.cli.main, gateway.cli.mode; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "aiohttp", "asyncio", "pydantic", "rich", "websockets"} & set(modules)


def test_systemd_hears_of_readiness_and_a_second_gateway_is_refused(plant_server, tmp_path, monkeypatch):
    _, path = plant_server()
    monkeypatch.chdir(tmp_path)  # a socket's path is short
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", "./notify")
        with launch.gateway(path, tmp_path / "data") as process:
            assert [manager.recv(100), manager.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
            second = [*launch.GATEWAY, "serve", path, "--data=data", "--listen=127.0.0.1:0"]
            refused = subprocess.run(second, capture_output=True, text=True)
            assert (refused.returncode, "Another gateway" in refused.stderr) == (2, True)
            assert command("status", "--data", "data").exit_code == 0
    assert process.returncode == 0


def test_a_signal_during_the_start_up_ends_the_process_cleanly(write_plant_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute_plant:
        path = write_plant_file("burnsim", f"opc.tcp://127.0.0.1:{mute_plant.getsockname()[1]}")
        words = [*launch.GATEWAY, "serve", str(path), f"--data={tmp_path / 'data'}", "--listen=127.0.0.1:0"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
            assert json.loads(process.stderr.readline())["event"] == "starting"
            process.terminate()
            assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0
    assert not (tmp_path / "data/service.json").exists()
