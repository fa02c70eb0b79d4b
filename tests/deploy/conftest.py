"""The files under deploy/, and real processes to try them on."""

import contextlib
import subprocess
import time
from pathlib import Path

import pytest
import yaml

PATIENCE = 90.0


@pytest.fixture(scope="session")
def deploy():
    return Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="session")
def rules(deploy):
    (group,) = yaml.safe_load((deploy / "prometheus/alerts.yml").read_text())["groups"]
    return {rule["alert"]: rule for rule in group["rules"]}


@pytest.fixture(scope="session")
def unit(deploy):
    """Each setting's values, in order."""
    settings = {}
    for line in (deploy / "systemd/safety-gateway@.service").read_text().splitlines():
        if line[:1].isalpha():
            key, _, value = line.partition("=")
            settings.setdefault(key, []).append(value)
    return settings


@pytest.fixture
def spawn():
    """spawn(*command, **options) -> a process that ends with the test."""
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def eventually():
    """eventually(ask) -> its first true answer."""

    def wait(ask):
        end = time.monotonic() + PATIENCE
        while not (answer := ask()):
            assert time.monotonic() < end, f"no answer within {PATIENCE:g} s"
            time.sleep(0.1)
        return answer

    return wait
