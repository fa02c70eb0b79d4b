"""What the manual names exists: links, files, commands, options and make targets, in blocks that are not run too."""

import re
import subprocess
import sys
import zipfile

import click
import pytest

from gateway.cli.main import main
from tests.docs.pages import NOT_RUN, PAGES, README, ROOT, all_blocks, blocks, read

PACKAGES = ("gateway", "plant_adapters", "simulator")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code(page):
    """Each line of its shell blocks, without comments, and each span in backticks."""
    shell = "".join(block.text for block in blocks(page) if block.language == "sh")
    lines = re.sub(r" +# .*", "", shell).replace("\\\n", "").replace("OPTIONS=", "gateway serve ").splitlines()
    prose = re.sub(r"^```.*?^```", "", read(page), flags=re.M | re.S)
    return lines + [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose)]


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def options(command):
    own = {name for each in command.params for name in each.opts + each.secondary_opts}
    return own.union({"--help"}, *map(options, getattr(command, "commands", {}).values()))


def subcommand(name):
    command = main.get_command(click.Context(main), name)
    assert command is not None, f"there is no `gateway {name}`"
    return command


def check_commands(lines):
    for line in lines:
        for name, rest in re.findall(r"(?<![\w-])gateway (?!gateway )([a-z]+)\b([^|&;)]*)", line):
            assert flags(rest) <= options(subcommand(name)), line
        for name, rest in re.findall(r"python -m benchmarks\.(\w+)(.*)", line):
            assert flags(rest) <= flags(read(ROOT / f"benchmarks/{name}.py")), line
        for target in re.findall(r"^make ([\w-]+)", line):
            assert f"\n{target}:" in read(ROOT / "Makefile"), line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]


@each_page
def test_files_of_the_repository_exist(page):
    folders = "|".join([*PACKAGES, "benchmarks", "deploy", "docs", "examples", "tests"])
    paths = re.findall(rf"(?<![\w/-])(?:{folders})/[\w/.@-]*", "\n".join(code(page)))
    assert [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


@each_page
def test_commands_and_their_options_exist(page):
    check_commands(code(page))


@each_page
def test_options_that_stand_alone_exist(page):
    known = set().union(*(options(subcommand(name)) for name in main.list_commands(click.Context(main))))
    known |= flags("".join(map(read, (ROOT / "benchmarks").glob("*.py"))))
    assert flags(" ".join(span for span in code(page) if span.startswith("--"))) <= known


def test_the_example_programs_name_commands_that_exist():
    lines = [line for path in (ROOT / "examples").glob("*.py") for line in re.findall(r"^gateway .*", read(path), re.M)]
    assert lines
    check_commands(lines)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read(README)] == []


def test_each_reason_not_to_run_a_block_is_in_use():
    assert {block.why_not_run for block in all_blocks()} >= set(NOT_RUN.values())


@pytest.mark.docs
def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    files = [path for name in PACKAGES for path in (ROOT / name).rglob("[!.]*") if "__pycache__" not in path.parts]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {path.relative_to(ROOT).as_posix() for path in files if path.is_file()} <= set(wheel.namelist())
