import asyncio
import socket
import tomllib

from asyncua import ua
from click.testing import CliRunner

from gateway.cli.main import main
from gateway.commissioning import checkup
from simulator.server import PlantServer
from tests.adapters.picky import PickyServer


def gateway(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_check_waits_out_a_picky_server_and_writes_nothing(plant_server):
    server, file = plant_server(period=1, kind=PickyServer)
    result = gateway("check", file)
    assert result.exit_code == 0 and "sequence_node   Int16" in result.stdout
    assert not server.controls.commands


def test_check_lists_problems_of_the_file_and_of_the_plant_together(plant_server, monkeypatch):
    class Distant(PlantServer):
        async def _before_read(self, *event):
            await asyncio.sleep(0.01)
            await super()._before_read()

    monkeypatch.setattr(checkup, "SETTLE_SECONDS", 0.1)
    edits = {
        "else decrease": "else down",
        "s=Ack": "s=Akc",
        "s=Heartbeat": "s=Steps",
        "nsu=urn:burnsim;s=Permit": "i=2261",
        "[0, 0.95]": "[0.96, 1]",
        "fallback = 0.4": "",
    }
    server, file = plant_server(period=0.02, edits=edits, kind=Distant)
    server.forced["Humming"] = (None, "BadSensorFailure")
    result = gateway("check", file)
    assert result.exit_code == 2 and "7 problems" in result.stderr
    for cause in (
        "`down`",
        "no such node",
        "cannot be written",
        "String",
        "BadSensorFailure",
        "outside 0.96",
        "too short",
    ):
        assert cause in result.stderr
    assert not server.controls.commands


def test_check_tries_a_python_backup_on_the_present_state(plant_server, tmp_path):
    (tmp_path / "mine.py").write_text("def act(state):\n    return state['feul']")
    _, file = plant_server(edits={"rule = ": 'python = "mine:act" #'})
    assert "KeyError: 'feul'" in gateway("check", file).stderr


def test_an_absent_plant_is_a_problem_unless_offline(write_plant_file):
    with socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        endpoint = f"opc.tcp://127.0.0.1:{absent.getsockname()[1]}"
        file = write_plant_file(endpoint=endpoint)
        for arguments in (("check", file), ("init", "--endpoint", endpoint)):
            result = gateway(*arguments)
            assert result.exit_code == 2 and f"Cannot connect to {endpoint}" in result.stderr
    assert gateway("check", file, "--offline").exit_code == 0


def test_a_draft_has_units_and_ranges_and_passes_once_its_gaps_are_filled(plant_server, tmp_path):
    awkward = ['a"\n[backup]', "1st Stage", "time", "Température", "温度", "温度"]

    class Untidy(PlantServer):
        async def configure(self, server):
            await super().configure(server)
            index = await server.register_namespace("urn:a;b")
            for line in ("Line1", "Line2"):
                folder = await server.nodes.objects.add_folder(index, line)
                await folder.add_variable(index, "Speed", 1.0)
            await folder.add_variable(index, "Label", "text")
            await folder.add_variable(index, "Profile", [1.0, 2.0])
            for number, name in enumerate(awkward):
                node = ua.NodeId(f"{number};={name.splitlines()[0]}", index)
                await folder.add_variable(node, ua.QualifiedName(name, index), 1.0)

    server, _ = plant_server("reactor", kind=Untidy)
    text = gateway("init", "--endpoint", server.endpoint, "--period", 1, "--takeover", "never").stdout
    drafted = tomllib.loads(text)
    assert drafted["sensors"]["concentration"] == {
        "node": "nsu=urn:reactor;s=Concentration",
        "unit": "mol/L",
        "range": [0.5, 1],
    }
    assert {"line1_speed", "line2_speed", "tag_time", "tag_1st_stage"} < drafted["sensors"].keys()
    assert (len(drafted["sensors"]), list(drafted["actuators"])) == (11, ["coolant_setpoint"])
    assert "heartbeat_node" not in drafted["plant"]

    file = tmp_path / "drafted.toml"
    file.write_text(text, encoding="utf-8")
    assert "max_step: is required" in gateway("check", file).stderr
    for key in ("max_step =", "limits =", "known_safe =", "[backup.pid", "sensor =", "setpoint =", "kp ="):
        text = text.replace(f"\n# {key}", f"\n{key}")
    head, _, rest = text.partition("# [sensors.")
    head = head.replace("# range", "range").replace("# fallback = 0", "fallback = 290")
    file.write_text(head + rest[rest.index("[safety]") :], encoding="utf-8")
    assert gateway("check", file).exit_code == 0

    branch = tomllib.loads(gateway("init", "--endpoint", server.endpoint, "--under", "nsu=urn:reactor;s=Plant").stdout)
    assert list(branch["sensors"]) == ["concentration", "temperature", "tag_reward"]
    assert not server.controls.commands
