"""What can be measured of a running gateway from outside it."""

import contextlib
import http.client
import re
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families


def metrics(client):
    """Each sample by its name followed by its labels' values, the plant's aside: "gateway_steps_total agent"."""
    with contextlib.closing(http.client.HTTPConnection(client.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("GET", "/metrics")
        page = connection.getresponse().read().decode()
    return {
        " ".join([sample.name, *(value for label, value in sample.labels.items() if label != "plant")]): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }


def megabytes(pid, field="VmRSS"):
    """Of a process and its children. Pages that they share count twice."""
    family = [pid, *(child.pid for child in psutil.Process(pid).children())]
    statuses = [Path(f"/proc/{each}/status").read_text() for each in family]
    return sum(map(int, re.findall(rf"{field}:\s*(\d+)", "".join(statuses)))) / 1000


def peak_megabytes(pid):
    return megabytes(pid, "VmHWM")
