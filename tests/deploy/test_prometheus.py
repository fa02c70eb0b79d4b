"""A real Prometheus, with the shipped config and rules, scrapes a real gateway on a simulated plant."""

import json
import math
import re
import shutil
import socket
import sys
import time
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from gateway.client import ADDRESS_FILE, Client

pytestmark = pytest.mark.deploy

GATEWAY = (sys.executable, "-m", "gateway")


def get(url):
    try:
        response = build_opener(ProxyHandler({})).open(url, timeout=30)
    except HTTPError as refusal:
        response = refusal
    except URLError:
        return None, b""
    with response:
        return response.status, response.read()


class Prometheus:
    def __init__(self, config, spawn):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url, self._began = f"http://{address}", time.time()
        spawn(
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={config.parent / 'series'}",
            f"--web.listen-address={address}",
        )

    def _ask(self, path, **query):
        status, body = get(f"{self.url}/api/v1/{path}?{urlencode(query)}")
        assert status == 200, (query, body)
        return json.loads(body)["data"]

    def values(self, query):
        """Every number that the query has given since the start. NaN is no data."""
        series = self._ask("query_range", query=query, start=self._began, end=time.time(), step=1)["result"]
        return [float(value) for each in series for _, value in each["values"] if math.isfinite(float(value))]

    def labels(self, selector, label):
        return {each[label] for each in self._ask("series", **{"match[]": selector})}

    def firing(self, name):
        alerts = self._ask("alerts")["alerts"]
        return [each for each in alerts if each["state"] == "firing" and each["labels"]["alertname"] == name]

    def rule_health(self):
        return {rule["health"] for group in self._ask("rules")["groups"] for rule in group["rules"]}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def plant(simulator_process):
    return simulator_process(period=0.1, takeover=10)  # a watchdog that a loaded machine does not trip


@pytest.fixture
def gateway(plant, data, spawn, eventually):
    process = spawn(*GATEWAY, "serve", plant.plant_file, "--data", data, "--listen=127.0.0.1:0", "--mode=active")
    eventually(lambda: (data / ADDRESS_FILE).exists() or process.poll() is not None)
    return process


@pytest.fixture
def prometheus(gateway, data, deploy, tmp_path, spawn, eventually):
    """Only the target's port and the two intervals differ from the shipped files."""
    path = shutil.copytree(deploy / "prometheus", tmp_path / "prometheus") / "prometheus.yml"
    config = yaml.safe_load(path.read_text())
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [Client.from_data(data).url.removeprefix("http://")]
    path.write_text(yaml.safe_dump(config))
    server = Prometheus(path, spawn)
    eventually(lambda: get(f"{server.url}/-/ready")[0] == 200 and server.values("up == 1"))
    return server


def test_every_query_of_the_dashboard_and_the_rules_finds_data(prometheus, data, deploy, rules, spawn, eventually):
    assert spawn(*GATEWAY, "run", "reckless", "--data", data, "--steps=80").wait() == 0
    eventually(lambda: prometheus.values('gateway_steps_total{controller="agent"} > 0'))
    dashboard = json.loads((deploy / "grafana/dashboards/gateway.json").read_text())
    (variable,) = (each for each in dashboard["templating"]["list"] if each["name"] == "plant")
    (name,) = prometheus.labels(*re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries = [each.replace("$plant", name).replace("$__rate_interval", "20s") for each in queries]
    # A rule over a series that does not exist is valid, and stays silent for ever.
    selectors = re.findall(r"\b(?:gateway_\w+|up)\b(?:\{.*?\})?", " ".join(rule["expr"] for rule in rules.values()))
    assert len(queries) >= len(dashboard["panels"]) > 0 and len(selectors) >= len(rules)
    assert [each for each in queries + selectors if not prometheus.values(each)] == []
    assert prometheus.rule_health() == {"ok"}


def test_losing_the_plant_fires_an_alert_and_leaves_the_gateway_alive(prometheus, gateway, plant, data, eventually):
    url = Client.from_data(data).url
    assert get(f"{url}/readyz")[0] == 200 and not prometheus.firing("GatewayPlantLost")
    plant.process.kill()
    (alert,) = eventually(lambda: prometheus.firing("GatewayPlantLost"))
    assert alert["annotations"]["summary"] == "burnsim: the plant is out of reach"
    assert (gateway.poll(), get(f"{url}/healthz")[0], get(f"{url}/readyz")[0]) == (None, 200, 503)
