import json

import pandas as pd
import pytest

from simulator.plants import plant_file_text

READERS = {"csv": pd.read_csv, "jsonl": lambda path: pd.read_json(path, lines=True), "parquet": pd.read_parquet}


@pytest.mark.parametrize("suffix", READERS)
def test_every_command_has_a_row_and_an_unknown_outcome_is_null(script, gateway, tmp_path, suffix):
    script.start().steps(1, proposal=2, executed=0, controller="backup", reason="unsafe").steps(1, outcome=None)
    script.steps(1, outcome=None).event("withdrawn", step=2)
    script.steps(1, controller="plant", proposal=None, executed=None, sent=False, outcome={"next_state": (4, 0.45)})
    out = tmp_path / f"out.{suffix}"
    assert "3 rows" in gateway("export", "--data", script.data, "--out", out).output
    table = READERS[suffix](out)
    assert (
        " ".join(table)
        == "step time humming fuel proposed executed controller reason reward fatal next_humming next_fuel"
    )
    assert table["step"].tolist() == [0, 1, 3]
    assert table["executed"].tolist() == ["decrease", "keep", "increase"]
    assert table.loc[0, ["proposed", "controller", "reward", "next_humming"]].tolist() == ["increase", "backup", 0.5, 1]
    assert table.loc[1, ["reward", "fatal", "next_humming", "next_fuel"]].isna().all()
    assert pd.to_datetime(table["time"])[1] == pd.Timestamp(1_780_000_001, unit="s", tz="UTC")


def test_two_plant_files_share_one_table_and_continuous_actions_are_named(script, gateway, tmp_path):
    text = plant_file_text("burnsim").replace("humming", "noise").replace("[actions]", "[spare]")
    text = text[: text.index("[spare]")] + text[text.index("[safety]") : text.index("[backup]")]
    script.start().steps(1).start(text + '[backup.change]\nfuel = "0.4 - fuel"').steps(
        1, proposal=[0.02], executed=[0.01]
    )
    gateway("export", "--data", script.data, "--out", tmp_path / "out.jsonl")
    old, new = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (old["humming"], old["noise"], new["humming"], new["noise"]) == (0, None, None, 1)
    assert (new["proposed"], new["executed"]) == ({"fuel": 0.02}, {"fuel": 0.01})


def test_text_does_not_become_a_formula(script, gateway, tmp_path):
    script.start().steps(1, reason="=1+1")
    gateway("export", "--data", script.data, "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["reason"][0] == "'=1+1"


@pytest.mark.parametrize("suffix", READERS)
def test_a_failed_export_leaves_the_old_file(script, gateway, tamper, tmp_path, suffix):
    script.start().steps(5)
    tamper(script.data, "UPDATE records SET body = '{' WHERE position = 9")
    (tmp_path / "out").mkdir()
    (out := tmp_path / "out" / f"old.{suffix}").write_text("old")
    result = gateway("export", "--data", script.data, "--out", out)
    assert (result.exit_code, out.read_text(), list(out.parent.iterdir())) == (2, "old", [out])
    assert "Record 9" in result.output


@pytest.mark.parametrize(
    ("name", "cause"), [("link.csv", "journal itself"), ("a.xlsx", ".csv"), ("no/a.csv", "no folder")]
)
def test_a_wrong_destination_is_refused(script, gateway, tmp_path, name, cause):
    (tmp_path / "link.csv").symlink_to(script.start().writer.path)
    result = gateway("export", "--data", script.data, "--out", tmp_path / name)
    assert result.exit_code == 2
    assert cause in result.output
