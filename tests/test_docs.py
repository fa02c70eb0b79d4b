"""The manual's examples run, and its links, commands and options exist."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from gateway.cli import launch
from gateway.cli.main import main
from simulator.plants import plant_file_text

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_python_example_runs_against_a_real_gateway(tmp_path):
    blocks = [block for page in PAGES for block in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)]
    assert len(blocks) > 5
    script = "\n".join(blocks).replace('"DIR"', '"data"').replace("steps=50_000", "steps=50")
    (tmp_path / "examples.py").write_text(script + "\nprint('all ran')")
    with launch.simulator("burnsim") as plant:
        (tmp_path / "plant.toml").write_text(plant_file_text("burnsim", plant.endpoint))
        with launch.gateway(tmp_path / "plant.toml", tmp_path / "data", "--mode=active"):
            for arguments in (
                "-m gateway run random --data data --steps 300",
                "-m gateway train dp --data data --out policy.json",
                "examples.py",
            ):
                done = subprocess.run(
                    [sys.executable, *arguments.split()], cwd=tmp_path, capture_output=True, text=True
                )
                assert done.returncode == 0, done.stderr
        assert done.stdout.endswith("all ran\n")
        assert plant.finish()[1] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    def options(command):
        inner = [name for each in getattr(command, "commands", {}).values() for name in options(each)]
        return ["--help", *inner, *(name for each in command.params for name in each.opts + each.secondary_opts)]

    text = page.read_text()
    lines = "\n".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)).splitlines() + re.findall(
        r"`([^`\n]+)`", text
    )
    for name, rest in (found.groups() for line in lines if (found := re.match(r"gateway ([a-z]+)\b([^#|&]*)", line))):
        command = main.get_command(click.Context(main), name)
        assert command is not None, name
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(options(command)), rest
