"""Types blocks of the manual into one shell, in order, as a reader would."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT

TYPED = ("sh", "python", "toml")
PROGRAMS = ("cat", "curl", "date", "grep", "head", "sleep", "sqlite3", "tail")
"""With `gateway` and `python`, all that is on the path, so that a new example cannot install or delete anything."""
MOST_STEPS = 300
BLOCK_BEGINS = "#### "

OPENING = """
set -eo pipefail
own_terminal() {
    "$@" &
    until (: < "/dev/tcp/127.0.0.1/$port") 2> /dev/null; do kill -0 $!; sleep 0.1; done
}
"""
# The latest first, so that a gateway still has a plant to take to known_safe.
CLOSING = """
latest_first=; for job in $(jobs -rp); do latest_first="$job $latest_first"; done
for job in $latest_first; do kill $job 2> /dev/null || true; wait $job; done
"""


def free_port():
    """It is left in TIME_WAIT, where a server may take it but the system hands it to no other test."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


def substitutions(plant, api):
    """All that is typed otherwise than it is printed."""
    return {
        # Other ports than the default ones, so that tests can run side by side.
        r"\b4840\b": str(plant),
        r"\b8480\b": str(api),
        r"^gateway simulate\b": rf"\g<0> --port {plant}",
        r"^gateway serve\b": rf"\g<0> --listen 127.0.0.1:{api}",
        r"^gateway init(?= >| --period)": "gateway init burnsim",
        r"^gateway init [a-z][\w-]*": rf"\g<0> --endpoint opc.tcp://127.0.0.1:{plant}",
        # A server with no & has a terminal of its own, and the reader goes on once it is up.
        r"^gateway simulate [^&\n]*$": rf"port={plant} own_terminal \g<0>",
        r"^gateway serve [^&\n]*$": rf"port={api} own_terminal \g<0>",
        # Shorter runs.
        r"(--steps |\bsteps=)([\d_]+)": lambda found: f"{found[1]}{min(int(found[2]), MOST_STEPS)}",
        # A test's journal is seconds old, and has no steps before a date that a page could print.
        r"--before \S+": '--before "$(sqlite3 -readonly data/journal.sqlite "{}")"'.format(
            "SELECT strftime('%Y-%m-%dT%H:%M:%f', time, 'unixepoch') FROM decisions WHERE step = 100"
        ),
    }


def follow(blocks, folder):
    """Gives what each block printed. A Python block is a program of its own, and a TOML block becomes plant.toml."""
    changes = substitutions(free_port(), free_port())
    script = [OPENING]
    for block in blocks:
        text = block.text
        for pattern, replacement in changes.items():
            text = re.sub(pattern, replacement, text, flags=re.M)
        typed = {"python": f"python - <<'END'\n{text}END", "toml": f"cat > plant.toml <<'END'\n{text}END"}
        script += [f"echo '{BLOCK_BEGINS}{block.place}'", typed.get(block.language, text)]
    transcript = _run("\n".join([*script, CLOSING]), folder)
    return dict(part.split("\n", 1) for part in transcript.split(BLOCK_BEGINS)[1:])


def _run(script, folder):
    for name in ("bash", *PROGRAMS):
        if not shutil.which(name) and (name == "bash" or re.search(rf"\b{name} ", script)):
            pytest.skip(f"needs {name}")
    environment = {key: value for key, value in os.environ.items() if key != "GATEWAY_TOKEN"}
    environment |= {"PATH": str(_programs(folder / "bin")), "PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1"}
    transcript = folder / "transcript.txt"
    with (
        transcript.open("ab") as output,
        subprocess.Popen(
            [shutil.which("bash"), "-c", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as shell,
    ):
        try:
            shell.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    printed = transcript.read_text(encoding="utf-8")
    assert shell.returncode == 0, f"exit {shell.returncode} in the last of these blocks:\n{printed}"
    return printed


def _programs(folder):
    folder.mkdir()
    for name, arguments in {"python": "", "gateway": "-m gateway"}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (folder / name).chmod(0o755)
    for name in filter(shutil.which, PROGRAMS):
        (folder / name).symlink_to(shutil.which(name))
    return folder
