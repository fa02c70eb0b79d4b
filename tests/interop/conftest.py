import contextlib
import json
import shutil
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from gateway.cli.main import main
from plant_adapters.opcua.certificates import make_certificate
from tests.adapters.picky import Secured

PASSWORD = Secured.password


class NodeServer(NamedTuple):
    process: subprocess.Popen
    endpoint: str
    plant_file: Path
    folder: Path

    def trust(self, certificate, store="pki"):
        shutil.copy(certificate, self.folder / store / "trusted/certs")

    def finish(self):
        """The server's own counts."""
        return json.loads(self.process.communicate()[0].splitlines()[-1])


@pytest.fixture
def node_server(tmp_path, write_plant_file, monkeypatch):
    """node_server(policy=, login=, period=, trusting=) -> BurnSim on node-opcua, and a plant file for it."""
    monkeypatch.setenv("PLANT_PASSWORD", PASSWORD)
    with contextlib.ExitStack() as stack:

        def start(policy=None, login="password", period=None, trusting=True):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            folder = tmp_path / "node"
            options = {"port": port, "folder": str(folder), "secure": policy, "period": period, "password": PASSWORD}
            command = ["node", Path(__file__).with_name("server.js"), json.dumps(options)]
            monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(process.kill)
            endpoint = next(line for line in process.stdout if line.startswith("READY")).split()[1]
            server = NodeServer(process, endpoint, write_plant_file(endpoint=endpoint, period=period), folder)
            if policy:
                table = CliRunner().invoke(main, ["certificate", str(tmp_path), "--endpoint", endpoint]).stdout
                table = table.replace("Aes256Sha256RsaPss", policy)
                if login == "password":
                    table += 'user = "gateway"\npassword_env = "PLANT_PASSWORD"\n'
                else:
                    make_certificate(tmp_path / "user.der", tmp_path / "user.pem", "urn:test:user", 1)
                    table += 'user_certificate = "user.der"\nuser_private_key = "user.pem"\n'
                    server.trust(tmp_path / "user.der", "users")
                if trusting:
                    server.trust(tmp_path / "gateway.der")
                server.plant_file.write_text(f"{server.plant_file.read_text()}\n{table}")
            return server

        yield start
