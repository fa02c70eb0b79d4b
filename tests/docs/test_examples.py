"""Each page's examples work, in the order and the words in which they are printed."""

import contextlib
import json
import re
import sqlite3
import tomllib

import pytest

from gateway.journal import FILE_NAME, Writer
from gateway.plantfile import parse
from gateway.plantfile.reading import validate
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text
from tests.docs.pages import PAGES, README, ROOT, Block, all_blocks, blocks
from tests.docs.terminal import TYPED, follow

START, AGENT, STOP = (block for block in blocks(README) if not block.why_not_run)
PLANT = Block("a plant", "sh", "gateway simulate\ngateway init > plant.toml\n", None)

DONE_BEFORE = {
    "README.md": [],
    "commissioning.md": [],
    "simulator.md": [],
    "service.md": [PLANT],
    "opcua.md": [PLANT],
    "audit.md": [START, AGENT],
    "history.md": [START, AGENT, STOP],
    "journal.md": [START, AGENT, STOP],
}
"""What a page takes for granted. Any other page finds the README's gateway running."""
QUICK = ("README.md", "gymnasium.md", "simulator.md")
"""These are in `make test`, and the others in `make test-docs`."""


def is_whole_plant_file(block):
    return {"plant", "safety", "backup"} <= tomllib.loads(block.text).keys()


def to_type(page):
    typed = [block for block in blocks(page) if block.language in TYPED and not block.why_not_run]
    return [block for block in typed if block.language != "toml" or is_whole_plant_file(block)]


def write_history(path, period):
    """What a historian would hold of BurnSim under its own controller."""
    plant, rows = BurnSim(), ["time,humming,fuel"]
    for step in range(50):
        (humming, fuel), _, _ = plant.drive(plant.control(plant.state[1:]))
        rows.append(f"2026-03-13T12:00:{step * period:04.1f}Z,{humming},{fuel}")
    path.write_text("\n".join(rows))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name in QUICK else pytest.mark.docs)
        for page in PAGES
        if any(block.language != "toml" for block in to_type(page))
    ],
)
def test_a_reader_can_follow_the_page(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    write_history(tmp_path / "history.csv", period=0.2)
    printed = follow([*DONE_BEFORE.get(page.name, [START]), *to_type(page)], tmp_path)

    for block in to_type(page):
        if block.output:
            shown = re.escape(block.output).replace(re.escape("..."), ".*")
            assert re.search(shown, printed[block.place], re.S), f"{block.place} printed:\n{printed[block.place]}"
    assert re.findall(r"^\d+ steps, (\d+) fatal, ", "".join(printed.values()), re.M) == ["0"], "the simulator's count"


@pytest.mark.parametrize("block", all_blocks(), ids=lambda block: block.place)
def test_a_block_is_run_or_says_why_not(block):
    if block.why_not_run:
        pytest.skip(block.why_not_run)
    assert block.language in (*TYPED, *CHECKS)


def check_toml(block, _folder):
    """A whole plant file, or tables and keys to put into one of the bundled ones."""
    if is_whole_plant_file(block):
        parse(block.text)
        return
    problems = []
    for plant in ("burnsim", "reactor"):
        tables = tomllib.loads(plant_file_text(plant))
        for key, value in tomllib.loads(block.text).items():
            # A file has one backup, so another takes its place.
            tables[key] = tables.get(key, {}) | value if isinstance(value, dict) and key != "backup" else value
        problems.append(validate(tables, block.place)[1])
    assert [] in problems


def check_sql(block, folder):
    """A query of the journal, or the columns of one of its tables."""
    with Writer(folder), contextlib.closing(sqlite3.connect(folder / FILE_NAME)) as journal:
        if table := re.fullmatch(r"(\w+) \((.*)\)\n", block.text, re.S):
            columns = journal.execute("SELECT name, type FROM pragma_table_info(?)", [table[1]]).fetchall()
            assert [tuple(each.split()[:2]) for each in table[2].split(",")] == columns
        else:
            assert journal.execute(block.text).description


def check_json(block, _folder):
    assert json.loads(block.text)


CHECKS = {"toml": check_toml, "sql": check_sql, "json": check_json}


@pytest.mark.parametrize("block", [each for name in CHECKS for each in all_blocks(name)], ids=lambda block: block.place)
def test_a_block_of_data_loads(block, tmp_path):
    CHECKS[block.language](block, tmp_path)
