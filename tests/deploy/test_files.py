"""The deployment files agree with the product and with each other."""

import json
import re
import shlex
import tomllib

import pytest
import yaml

from gateway.cli import init, serve, simulate
from gateway.service.control.tenure import RECONNECT_SECONDS
from gateway.service.running import SNAPSHOT_SECONDS
from gateway.service.status.alarms import Alarm
from gateway.service.status.recorder import CLOSING_SECONDS
from gateway.shield.constants import HORIZON


def longest_stop(period):
    return HORIZON * period + RECONNECT_SECONDS + CLOSING_SECONDS + SNAPSHOT_SECONDS


def options(module, arguments):
    """As the real command parses them, short of opening the files that they name."""
    context = module.command.make_context("gateway", [], resilient_parsing=True)
    context.resilient_parsing = False
    parsed, left_over, _ = module.command.make_parser(context).parse_args(list(arguments))
    assert not left_over
    return parsed


@pytest.fixture(scope="module")
def image(deploy):
    """The last of each instruction."""
    lines = (deploy / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return dict(line.split(" ", 1) for line in lines if line[:1].isalpha())


@pytest.fixture(scope="module")
def services(deploy):
    return yaml.safe_load((deploy / "compose.yaml").read_text())["services"]


@pytest.fixture(scope="module")
def manifests(deploy):
    return {each["kind"]: each for each in yaml.safe_load_all((deploy / "kubernetes/gateway.yaml").read_text())}


@pytest.fixture(scope="module")
def pod(manifests):
    return manifests["StatefulSet"]["spec"]["template"]["spec"]


def test_the_build_context_holds_every_package(deploy):
    project = tomllib.loads((deploy.parent / "pyproject.toml").read_text())
    needed = [*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], project["project"]["readme"]]
    assert {f"!{each}" for each in needed} <= set((deploy.parent / ".dockerignore").read_text().splitlines())


def test_the_image_writes_only_to_its_volume_and_not_as_root(image, pod):
    environment = dict(each.split("=") for each in image["ENV"].split())
    data = options(serve, json.loads(image["CMD"])[1:])["data"]
    assert environment["NUMBA_CACHE_DIR"].startswith(image["VOLUME"] + "/")
    assert image["WORKDIR"] == image["VOLUME"] and not data.startswith("/")
    assert int(image["USER"].split(":")[0]) == pod["securityContext"]["runAsUser"] > 0


def test_the_pod_mounts_what_the_image_expects(image, pod):
    (container,) = pod["containers"]
    given = options(serve, json.loads(image["CMD"])[1:])
    mounts = {each["mountPath"]: each["name"] for each in container["volumeMounts"]}
    folders = [mounts[given[key].rpartition("/")[0]] for key in ("file", "tls_cert", "tls_key")]
    assert [*folders, mounts[image["VOLUME"]]] == ["plant", "tls", "tls", "state"]
    assert set(mounts.values()) == {each["name"] for each in pod["volumes"]}
    assert given["listen"].endswith(f":{container['ports'][0]['containerPort']}")


def test_a_second_replica_would_get_no_volume(manifests, pod):
    claim, workload = manifests["PersistentVolumeClaim"], manifests["StatefulSet"]["spec"]
    assert workload["replicas"] == 1 and "volumeClaimTemplates" not in workload
    assert claim["spec"]["accessModes"] == ["ReadWriteOncePod"]
    assert {"name": "state", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}} in pod["volumes"]


def test_a_lost_plant_neither_restarts_the_pod_nor_hides_it(manifests, pod):
    (container,) = pod["containers"]
    paths = [container[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "liveness", "readiness")]
    assert paths == ["/healthz", "/healthz", "/readyz"]
    assert manifests["Service"]["spec"]["publishNotReadyAddresses"]


def test_the_grace_periods_cover_the_longest_way_home(pod, services):
    period = float(options(simulate, services["simulator"]["command"][1:])["period"])
    assert int(services["gateway"]["stop_grace_period"].removesuffix("s")) >= longest_stop(period)
    assert pod["terminationGracePeriodSeconds"] >= longest_stop(10)


def test_compose_joins_gateway_simulator_and_prometheus(services, deploy):
    drafting, serving = (shlex.split(line) for line in services["gateway"]["command"][0].splitlines())
    drafted, simulated = options(init, drafting[2:-2]), options(simulate, services["simulator"]["command"][1:])
    assert (drafted["plant"], drafted["period"]) == (simulated["plant"], simulated["period"])
    served = options(serve, serving[3:])
    assert served["file"] == drafting[-1]
    (job,) = yaml.safe_load((deploy / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    target = served["listen"].replace("0.0.0.0", "127.0.0.1")
    assert job["static_configs"] == [{"targets": [target], "labels": {"plant": drafted["plant"]}}]


def test_compose_publishes_on_loopback_alone_and_mounts_what_exists(services, deploy):
    ports = [port for each in services.values() for port in each.get("ports", [])]
    sources = [volume.split(":")[0] for each in services.values() for volume in each.get("volumes", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
    assert {(deploy / source).is_dir() for source in sources if source.startswith(".")} == {True}


@pytest.mark.parametrize("alarm", Alarm)
def test_an_alarm_falls_to_the_general_rule_unless_it_has_its_own(rules, alarm):
    expressions = " ".join(rule["expr"] for rule in rules.values())
    with_own = {"plant_lost", "locked_out", *"|".join(re.findall(r'alarm=~?"(.*?)"', expressions)).split("|")}
    (left_out,) = re.findall(r'alarm!~"(.*?)"', expressions)
    assert with_own <= set(Alarm)
    assert (alarm in with_own) == (alarm in left_out.split("|"))


def test_each_alert_is_tested_and_says_what_to_do(rules, deploy):
    cases, page = (deploy / "prometheus/alerts.test.yml").read_text(), (deploy.parent / "docs/alerts.md").read_text()
    documented = dict(re.findall(r"^\| `(Gateway\w+)` \| (\w+) \|", page, re.MULTILINE))
    assert documented == {name: rule["labels"]["severity"] for name, rule in rules.items()}
    assert set(re.findall(r'alertname(?:="|: )(\w+)', cases)) == set(rules)
    assert all(rule["annotations"]["action"] for rule in rules.values())
