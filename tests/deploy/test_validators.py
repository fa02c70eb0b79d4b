"""Each file passes the checker of the program that will read it, or that program's published schema."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.deploy

MAX_EXPOSURE = 20
"""Of 100, on the scale of `systemd-analyze security`."""


def run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize("name", ["prometheus.yml", "kubernetes.yml"])
def test_promtool_accepts_the_scrape_config(deploy, name):
    assert "SUCCESS" in run("promtool", "check", "config", deploy / "prometheus" / name)


def test_the_rules_pass_their_unit_tests(deploy):
    assert "SUCCESS" in run("promtool", "test", "rules", deploy / "prometheus/alerts.test.yml")


def test_systemd_accepts_the_unit_and_rates_it_hardened(deploy, tmp_path):
    # It wants the program to exist, and only warns of a setting that it does not know.
    text = (deploy / "systemd/safety-gateway@.service").read_text()
    unit = tmp_path / "safety-gateway@burnsim.service"
    unit.write_text(text.replace("/opt/safety-gateway/bin", str(Path(sys.executable).parent)))
    assert "safety-gateway" not in run("systemd-analyze", "verify", unit)
    assert "OK" in run("systemd-analyze", "security", "--offline=true", f"--threshold={MAX_EXPOSURE}", unit)


def test_the_compose_file_fits_the_specification(deploy):
    schema = "--builtin-schema=vendor.compose-spec"
    assert "ok" in run(sys.executable, "-m", "check_jsonschema", schema, deploy / "compose.yaml")


@pytest.mark.parametrize("version", ["1.29", "1.34"])
def test_the_manifests_fit_the_kubernetes_schema(deploy, version):
    manifests = deploy / "kubernetes/gateway.yaml"
    report = run(sys.executable, "-m", "kubernetes_validate", "--strict", "-k", version, manifests)
    assert report.count("passed for resource") == manifests.read_text().count("\nkind: ")
