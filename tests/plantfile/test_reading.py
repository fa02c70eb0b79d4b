import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.errors import UserError
from gateway.plantfile import PlantFileError, data_conflict, load, parse, safety_changes
from simulator.plants import plant_file_text

LOCKSTEP, TIMED, REACTOR = plant_file_text(), plant_file_text(period=0.1), plant_file_text("reactor")
RULE = 'rule = "increase if fuel <= 0.4 else decrease"'
REWARD = 'reward = "4*fuel**2 - ((humming - fuel/5)/5)**2"'
SECURITY = '[plant.security]\ncertificate = "a"\nprivate_key = "b"\n'


def edit(text, *edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1) if old else f"{text}\n{new}"
    return text


def refusal(text):
    with pytest.raises(PlantFileError) as caught:
        parse(text)
    return caught.value


@pytest.mark.parametrize(
    ("text", "old", "new", "problem"),
    [
        (LOCKSTEP, "hold = 1", "hols = 1", "backup.hols: unknown key. Did you mean hold?"),
        (LOCKSTEP, "", "handover = 'on_veto'", "backup.handover: unknown key. It belongs under [safety]"),
        (LOCKSTEP, "max_step = 0.05", 'max_step = "0.05"', "max_step: expected a number, without quotes"),
        (LOCKSTEP, "max_step = 0.05", "max_step = 0,05", "Write decimals with a point"),
        (LOCKSTEP, "max_step = 0.05", "max_step = 0", "greater than 0"),
        (LOCKSTEP, "[0, 0.95]", "[0, 0,95]", "with a point for decimals"),
        (LOCKSTEP, "[0, 8]", "[8, 0]", "must be below the high end"),
        (LOCKSTEP, "[0, 8]", "[0, inf]", "finite"),
        (LOCKSTEP, "threshold = -1", "threshold = nan", "finite"),
        (LOCKSTEP, "threshold = -1", "threshold = true", "expected a number"),
        (LOCKSTEP, "threshold = -1", "", "nothing would count as fatal"),
        (LOCKSTEP, '"burnsim"', "\u201cburnsim\u201d", "straight quotes"),
        (LOCKSTEP, '"on_critical"', '"critical"', "'on_critical' or 'on_veto'"),
        (LOCKSTEP, "nsu=urn:burnsim;s=Humming", "Humming", "is not a node id"),
        (LOCKSTEP, "s=Ack", "s=Sequence", "same node as plant.sequence_node"),
        (LOCKSTEP, "ack_node", "# ack_node", "ack_node: is required in lockstep"),
        (LOCKSTEP, '"lockstep"', "0.1", "takeover: is required with a period"),
        (LOCKSTEP, '"lockstep"', '"100ms"', "expected seconds"),
        (LOCKSTEP, "{ fuel = 0.05 }", "{ fuel = 0.1 }", "beyond the actuator's max_step"),
        (LOCKSTEP, "{ fuel = 0.05 }", "{ feul = 0.05 }", "Did you mean fuel?"),
        (LOCKSTEP, "keep = {}", "humming = {}", "taken by a sensor"),
        (LOCKSTEP, "fallback = 0.4", "fallback = 4", "outside the range"),
        (LOCKSTEP, "else decrease", "else lower", "backup.rule: unknown action `lower`"),
        (LOCKSTEP, "humming <= 0.2", "__import__('os')", "safety.known_safe:"),
        (LOCKSTEP, REWARD, REWARD + '\nreward_node = "i=1"', "not both"),
        (LOCKSTEP, REWARD, "", "threshold: needs a reward"),
        (
            LOCKSTEP,
            REWARD,
            REWARD + '\nestimator = "local-quadratic"',
            "fatal transitions. For a simulator, add accept_",
        ),
        (LOCKSTEP, RULE, "", "but has none"),
        (LOCKSTEP, "", 'python = "a:b"', "but has rule and python"),
        (LOCKSTEP, RULE, 'python = "backup.py"', "module:function"),
        (LOCKSTEP, RULE, 'plant = { mode_node = "i=1", remote = 1, local = true }', "must differ"),
        (LOCKSTEP, RULE, 'plant = { mode_node = "i=1", remote = "auto", local = 0 }', "a whole number, true or false"),
        (LOCKSTEP, "", SECURITY, "to tell the plant from an impostor"),
        (LOCKSTEP, "", SECURITY + 'trusted = "c"\nuser = "d"', "user goes with"),
        (TIMED, "takeover = 0.3", "takeover = 0.1", "longer than the period"),
        (TIMED, "heartbeat_node", "# heartbeat_node", "for a watchdog to watch"),
        (edit(TIMED, ("fallback =", "# ")), "takeover = 0.3", 'takeover = "never"', "fallback: is required"),
        (REACTOR, "kp = 0.8", "kp = -0.8", "share a sign"),
        (REACTOR, 'sensor = "temperature"', 'sensor = "temp"', "not among the sensors"),
        (REACTOR, "", '[backup.change]\ncoolant = "-1"', "has a PID too"),
        (REACTOR, "temperature <= 360", "temperature == 360", "safety.limits, item 1:"),
        *(
            (LOCKSTEP, "", f'[sensors."{name}"]\nnode = "i=1"\nrange = [0, 1]', problem)
            for name, problem in {
                "time": "a column of the export",
                "next_fuel": "a column of the export",
                "exp": "a function",
                "in": "reserved word",
                "TT-101": "letters, digits and _",
            }.items()
        ),
    ],
    ids=lambda value: "" if len(value) > 500 else value[-30:],
)
def test_one_mistake_gets_one_message_that_names_it(text, old, new, problem):
    (found,) = refusal(edit(text, (old, new))).problems
    assert problem in found


def test_all_problems_are_listed_at_once():
    edits = [
        ("threshold", "treshold"),
        ("[0, 8]", "8"),
        ("else decrease", "else x"),
        ("{ fuel = 0.05 }", "{ fuel = 1 }"),
    ]
    keys = {problem.split(":")[0] for problem in refusal(edit(LOCKSTEP, *edits)).problems}
    assert keys == {"safety.treshold", "safety", "sensors.humming.range", "backup.rule", "actions.increase.fuel"}


@pytest.mark.parametrize("host", ["192.0.2.1", "plant.invalid", "127.0.0.1.invalid", "[2001:db8::1]", "0.0.0.0"])
def test_an_open_link_off_loopback_has_to_be_asked_for_by_name(host):
    text = edit(LOCKSTEP, ("127.0.0.1", host))
    refused = refusal(text)
    assert "allow_insecure = true" in str(refused) and refused.wiring is None
    assert parse(edit(text, ("[plant]", "[plant]\nallow_insecure = true"))).plant.security is None
    assert parse(edit(text, ("", SECURITY + 'trusted = "c"'))).plant.security.policy == "Basic256Sha256"


@pytest.mark.parametrize("table", ["[plant.securty]", "[security]", "[plant.security]\npolicy = 'None'"])
def test_a_mistake_in_the_security_leaves_no_way_to_connect_without_it(table):
    assert refusal(edit(LOCKSTEP, ("", table))).wiring is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("127.0.0.1", "admin:hunter2@127.0.0.1"),
        ("", "# was opc.tcp://admin:hunter2@127.0.0.1:4840"),
        ("", SECURITY + 'trusted = "c"\npassword = "hunter2"'),
    ],
)
def test_a_secret_is_refused_and_not_repeated(old, new):
    message = str(refusal(edit(LOCKSTEP, (old, new))))
    assert "goes into the journal" in message and "hunter2" not in message


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "plant.toml"
    path.write_text(LOCKSTEP, encoding="utf-8-sig", newline="\r\n")
    assert load(path) == parse(LOCKSTEP, tmp_path)
    path.write_text(LOCKSTEP, encoding="utf-16")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        load(path)
    with pytest.raises(UserError, match="Cannot read the plant file"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 300_000, "longer than"),
        ("a = " + "[" * 50_000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        ("x = {" + "a." * 100_000 + "a = 1}", "nested too deeply"),
        ("a = " + "9" * 5000, "not valid TOML"),
        ("".join(f"k{n} = 1\n" for n in range(20_000)), "and more"),
        (
            LOCKSTEP + "".join(f"[sensors.s{n}]\nnode='i=1'\nrange=[0,1]\n" for n in range(63)),
            "65 signals are too many",
        ),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused(text, cause):
    assert cause in str(refusal(text))


FULL = edit(REACTOR, ("", SECURITY + 'trusted = "c"\n[actions]\nup = { coolant = 1 }'))
VALUES = [
    "1",
    "-1",
    "0",
    "9" * 400,
    "nan",
    "true",
    '""',
    '"x"',
    "[]",
    "[1, 2]",
    "[[]]",
    "{}",
    "{ a = {} }",
    "1979-05-27",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from([TIMED, FULL]), st.lists(st.tuples(st.integers(0, 999), st.sampled_from(VALUES)), max_size=4))
def test_any_value_in_any_place_gives_a_plant_file_or_a_list_of_problems(text, swaps):
    lines = [line for line in text.split("\n") if re.match(r"[\w\[]", line)]
    for place, value in swaps:
        line = lines[place % len(lines)]
        lines[place % len(lines)] = f"[{line[:-1]}]]" if line[0] == "[" else f"{line.split()[0]} = {value}"
    try:
        assert parse("\n".join(lines)).names
    except PlantFileError as error:
        assert error.problems


@pytest.mark.parametrize(
    ("old", "new", "changes", "spoils_data"),
    [
        ("4840", "4841", [], False),
        ("# a reward", "# A reward", [], False),
        ("GT1.HUM.PV", "HUM", [], False),
        ("threshold = -1", "threshold = -2", ["safety.threshold: -1.0 -> -2.0"], False),
        ("[0, 8]", "[0, 9]", ["sensors.humming.range: [0.0, 8.0] -> [0.0, 9.0]"], False),
        (REWARD, REWARD + '\nlimits = ["fuel < 1"]', ["safety.limits: [] -> ['fuel < 1']"], False),
        ("period = 0.1", "period = 0.2", ["plant.period: 0.1 -> 0.2"], True),
        ("nsu=urn:burnsim;s=Humming", "i=1", ["sensors.humming.node: 'nsu=urn:burnsim;s=Humming' -> 'i=1'"], True),
    ],
)
def test_an_edit_is_told_apart_by_what_it_touches(old, new, changes, spoils_data):
    before, after = parse(TIMED), parse(edit(TIMED, (old, new)))
    assert safety_changes(before, after) == changes
    assert bool(data_conflict(before, after)) is spoils_data


def test_reordering_signals_spoils_no_data_but_another_unit_or_reward_source_does():
    block = re.search(r"\[sensors.concentration\].*?\n\n", REACTOR, re.DOTALL)[0]
    before, reordered = parse(REACTOR), parse(edit(REACTOR, (block, ""), ("", block)))
    assert reordered.names == ("temperature", "concentration", "coolant")
    assert data_conflict(before, reordered) is None
    assert "unit of temperature" in data_conflict(before, parse(edit(REACTOR, ('"K"', '"°C"'))))
    assert "reward_node" in data_conflict(parse(TIMED), parse(edit(TIMED, (REWARD, 'reward_node = "i=1"'))))


def test_the_manuals_examples_are_plant_files():
    manual = (Path(__file__).parents[2] / "docs/plant-file.md").read_text(encoding="utf-8")
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    assert parse(example).names == ("humming", "fuel")
    backups = re.findall(r"^\| [^|`]+ \| `(.+? = .+?)` \|", manual.partition("## `[backup]`")[2], re.MULTILINE)
    assert len(backups) == 6
    words = {"fuel": "valve", "humming": "level", "increase": "up", "decrease": "down"}
    renamed = re.sub("|".join(words), lambda found: words[found[0]], example.replace(RULE, ""))
    for backup in backups:
        assert parse(renamed + backup).backup
