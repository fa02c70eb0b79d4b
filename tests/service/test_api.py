import contextlib
import datetime
import json
import math
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from benchmarks.service_probe import metrics
from gateway.api.listener import listener
from gateway.api.messages import Proposals
from gateway.client import Busy, Client, GatewayError, Malformed, Stale, Unauthorised, Unreachable
from gateway.errors import UserError
from gateway.plantfile import parse
from gateway.service.control.inbox import Refused
from simulator.plants import plant_file_text

MALFORMED = [
    b"",
    b"\xff",
    b"[]",
    b"[" * 10_000,
    {"step": 0},
    {"step": "0", "action": "keep"},
    {"step": False, "action": "keep"},
    {"step": 0, "action": "explode"},
    {"step": 0, "action": 3},
    {"step": 0, "action": -1},
    {"step": 0, "action": True},
    {"step": 0, "action": None},
    {"step": 0, "action": {"fuel": 0.05}},
    {"step": 0, "action": "keep", "force": True},
]


def test_a_plain_http_client_drives_by_name_and_by_index(serve):
    gateway = serve()
    _, spec = gateway.http("GET", "/v1/spec")
    assert [(each["name"], each["range"]) for each in spec["signals"]] == [("humming", [0, 8]), ("fuel", [0, 0.95])]
    assert spec["actions"] == {"decrease": {"fuel": -0.05}, "keep": {}, "increase": {"fuel": 0.05}}
    for step, action in enumerate(["increase", 2]):
        status, reply = gateway.http("POST", "/v1/step", {"step": step, "action": action})
        assert (status, reply["step"], reply["executed"], reply["controller"]) == (200, step + 1, "increase", "agent")
    assert reply["state"] == {"humming": 0.02, "fuel": 0.1}
    assert reply["reward"] == pytest.approx(0.04)
    assert reply["verdicts"] == gateway.agent.state()["verdicts"]
    assert gateway.propose("keep")["step"] == 3, "a WebSocket agent can follow an HTTP agent"


def test_a_refused_request_names_its_cause_and_never_moves_the_plant(serve):
    gateway, good = serve(), {"step": 0, "action": "increase"}
    for body in MALFORMED:
        status, reply = gateway.http("POST", "/v1/step", body)
        assert (status, reply["error"]) == (400, "malformed"), body
    status, reply = gateway.http("POST", "/v1/step", good | {"step": 7})
    assert (status, reply["step"], reply["state"]) == (409, 0, {"humming": 0, "fuel": 0})
    assert gateway.http("POST", "/v1/step", b" " * 20_000)[0] == 413
    assert gateway.http("POST", "/v1/step", good, token=None)[0] == 401
    assert gateway.http("POST", "/v1/step", good, token=None, Authorization="Bearer é")[0] == 401
    assert gateway.http("POST", "/v1/step", good, Origin="http://elsewhere.invalid")[0] == 403
    assert gateway.http("POST", "/v1/mode", {"mode": "backup"})[0] == 403
    assert gateway.http("POST", "/v1/mode", {"mode": ["x"]}, token="operator")[0] == 400
    assert [gateway.http("GET", path)[0] for path in ("/v1/step", "/v1/nothing", "/v1/ws")] == [405, 404, 400]
    with pytest.raises(Malformed, match="decrease, keep, increase"):
        gateway.agent.step(0, "explode")
    with pytest.raises(Stale):
        gateway.agent.step(1, "keep")
    with pytest.raises(Unreachable):
        gateway.agent.step(0, "x" * 20_000)
    with pytest.raises(Unauthorised):
        Client(gateway.agent.url, "wrong").step(0, "keep")
    assert gateway.plant.env.steps == 0
    assert gateway.agent.step(0, "keep")["step"] == 1


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["keep", "coolant"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just("fuel"), inner),
    max_leaves=4,
)
PROPOSALS = [Proposals(parse(plant_file_text(name)), lambda action: action) for name in ("burnsim", "reactor")]


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(PROPOSALS), st.just(0) | JSON, JSON)
def test_any_json_is_a_proposal_or_is_refused(proposals, step, action):
    try:
        found = proposals.read(json.dumps({"step": step, "action": action}))
    except Refused as refusal:
        assert refusal.code == "malformed"
    else:
        assert type(found[0]) is int
        assert type(found[1]) in (int, tuple)


def test_continuous_actions_are_objects_within_max_step(serve):
    gateway = serve("reactor")
    actuator = gateway.agent.spec()["signals"][-1]
    with pytest.raises(Malformed, match="at most"):
        gateway.propose({actuator["name"]: 2 * actuator["max_step"]})
    replies = gateway.run(150) + gateway.run(50, "random")
    assert all(list(each["executed"]) == [actuator["name"]] for each in replies)
    assert {each["controller"] for each in replies} == {"agent", "backup"}
    assert gateway.plant.env.fatal == 0


def test_a_second_agent_is_refused_until_the_first_leaves(serve):
    gateway = serve()
    gateway.propose("keep")
    with Client.from_data(gateway.data) as second:
        with pytest.raises(Busy):
            second.step(1, "increase")
        gateway.agent.close()
        assert second.step(1, "increase")["executed"] == "increase"


def test_of_proposals_that_race_for_a_step_one_is_executed(serve):
    gateway = serve()
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: gateway.http("POST", "/v1/step", {"step": 0, "action": "increase"})[0], range(8))
        assert sorted(answers) == [200] + [409] * 7
    assert gateway.plant.env.steps == 1


def test_named_tokens_are_hashed_journaled_and_revocable(serve):
    gateway = serve()
    token = gateway.operator.request("POST", "/v1/tokens/issue", {"name": "night shift"})["token"]
    named = Client(gateway.agent.url, token)
    named.mode("backup", "a noise")
    assert gateway.events("mode")[-1] == {"mode": "backup", "who": "night shift", "note": "a noise"}
    with pytest.raises(Unauthorised):
        named.request("POST", "/v1/tokens/issue", {"name": "spare"})
    with pytest.raises(GatewayError, match="taken"):
        gateway.operator.request("POST", "/v1/tokens/issue", {"name": "Operator"})
    gateway.operator.request("POST", "/v1/tokens/revoke", {"name": "night shift"})
    with pytest.raises(Unauthorised):
        named.mode("active")
    assert [each["change"] for each in gateway.events("token")] == ["issue", "revoke"]
    assert not any(token.encode() in path.read_bytes() for path in gateway.data.iterdir())
    for name in ("agent.token", "operator.token", "operators.json"):
        assert stat.S_IMODE((gateway.data / name).stat().st_mode) == 0o600


def test_metrics_agree_with_the_replies(serve):
    gateway = serve()
    replies, found = gateway.run(200), metrics(gateway.agent)
    vetoes = sum(each["controller"] == "backup" for each in replies)
    assert found["gateway_steps_total backup"] == vetoes > 0
    assert found["gateway_steps_total agent"] == 200 - vetoes
    assert sum(value for key, value in found.items() if key.startswith("gateway_vetoes_total")) == vetoes
    assert found["gateway_handovers_total"] == sum(each.decision.handover for each in gateway.steps()) > 0
    assert found["gateway_decision_seconds_count"] == 200
    assert found["gateway_plant_connected"] == found["gateway_mode active"] == 1
    min_reward = gateway.agent.status()["min_reward"]  # None where the last action was beyond the model
    assert found["gateway_min_reward"] == pytest.approx(math.nan if min_reward is None else min_reward, nan_ok=True)
    assert 0 < found["gateway_bound_coverage"] <= 1


def test_the_client_ignores_the_environments_proxy(serve, monkeypatch):
    gateway = serve()
    for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
        monkeypatch.setenv(name, gateway.agent.url)  # which is no proxy
    monkeypatch.setenv("no_proxy", "")
    assert gateway.propose("keep")["step"] == 1


@pytest.mark.parametrize("address", ["0.0.0.0:8480", "[::]:8480", "192.0.2.1:8480", "gateway.invalid:8480"])
def test_plain_http_off_loopback_has_to_be_asked_for(address):
    with pytest.raises(UserError, match="--allow-insecure"):
        listener(address, None, None, allow_insecure=False)
    assert listener(address, None, None, allow_insecure=True).port == 8480


@pytest.mark.parametrize("address", ["8480", ":8480", "127.0.0.1", "127.0.0.1:http", "127.0.0.1:70000"])
def test_a_listen_address_needs_host_and_port(address):
    with pytest.raises(UserError, match="HOST:PORT"):
        listener(address, None, None, allow_insecure=False)


def test_tls_serves_a_client_that_trusts_the_certificate_and_no_other(serve, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=gateway")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, paths = serialization.Encoding.PEM, (tmp_path / "cert.pem", tmp_path / "key.pem")
    paths[0].write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem))
    paths[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    with pytest.raises(UserError, match="PEM"):
        listener("127.0.0.1:0", paths[0], paths[0], allow_insecure=False)
    paths[0].write_bytes(paths[0].read_bytes() + paths[1].read_bytes())
    gateway = serve(listener=listener("127.0.0.1:0", paths[0], None, allow_insecure=False))
    assert gateway.agent.url.startswith("https://")
    assert "PRIVATE" not in (gateway.data / "service.json").read_text()
    renewed = x509.CertificateBuilder(name, name, key.public_key(), 2, now - day, now + 2 * day)
    paths[0].write_bytes(renewed.sign(key, hashes.SHA256()).public_bytes(pem))
    assert Client.from_data(gateway.data).status()["ready"]
    assert gateway.propose("increase")["executed"] == "increase"
    with pytest.raises(Unreachable, match="certificate"):
        Client(gateway.agent.url, "a token").state()


def test_a_client_that_waits_is_never_cut_off_and_one_that_floods_is(serve):
    gateway = serve()
    url = gateway.agent.url.replace("http", "ws") + "/v1/ws"
    headers = {"Authorization": "Bearer " + (gateway.data / "agent.token").read_text().strip()}
    with connect(url, additional_headers=headers, proxy=None) as connection:
        assert connection.ping().wait(10)
        for _ in range(100):
            connection.send("garbage")
            assert json.loads(connection.recv())["status"] == 400
        with pytest.raises(ConnectionClosed):
            for _ in range(200):
                connection.send("garbage")
            for _ in range(200):
                connection.recv()
    assert gateway.propose("keep")["step"] == 1


def test_idle_connections_make_room_for_an_operator_and_spare_the_agent(serve, monkeypatch):
    monkeypatch.setattr("gateway.api.connections.MAX_CONNECTIONS", 4)
    gateway = serve()
    gateway.propose("keep")
    address = ("127.0.0.1", int(gateway.agent.url.rpartition(":")[2]))
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(8)]
        gateway.operator.status()
        assert gateway.operator.mode("backup")["mode"] == "backup"
        assert idle[0].recv(1) == b""
        assert gateway.agent.step(1, "keep")["step"] == 2
