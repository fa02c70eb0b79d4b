from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plant_adapters.historian import HistoryError, Options, Tag, read_history

TAGS = [Tag("level", "T1.LT.PV", valid=(0, 1e5)), Tag("valve", "T1.FV.SP", setpoint=True)]
START = datetime(2026, 3, 13, 12, 59, 30, tzinfo=UTC)
TIMES = [START + timedelta(seconds=10 * n) for n in range(8)]
LEVEL, VALVE = [1.5, 2.25, 1234.5, 4.0, 5.5, 6.0, 7.5, 8.0], [0.1, 0.2, 0.2, 0.2, 0.3, 0.4, 0.5, 0.5]
ROWS = list(zip(TIMES, LEVEL, VALVE, strict=True))


def wide(stamp=lambda t: t.isoformat(), header="time,level,valve", number=str, between=","):
    return "\n".join([header, *(between.join([stamp(t), number(a), number(b)]) for t, a, b in ROWS)]) + "\n"


def long(header="Tagname,TimeStamp,Value", tail=""):
    rows = [f"{tag},{t.isoformat()},{v}{tail}" for t, a, b in ROWS for tag, v in (("t1.lt.pv", a), ("T1.FV.SP", b))]
    return "\n".join([header, *rows]) + "\n"


def series(tag, samples):
    return "tag,time,value\n" + "".join(f"{tag},{START.timestamp() + t},{v}\n" for t, v in samples)


@pytest.fixture
def read(tmp_path):
    def run(*contents, period=10, **options):
        paths = [tmp_path / f"{index}.csv" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_history(paths, TAGS, period, Options(**options))

    return run


SHAPES = {
    "plain": [wide()],
    "long": [long()],
    "long without a header": [long().partition("\n")[2]],
    "long with quality": [long("Tag,Time,Value,Quality", ",192") + f"$RT_OFF$,{TIMES[-1].isoformat()},0,0"],
    "decimal commas": [wide(header="time;level;valve", between=";", number=lambda v: str(v).replace(".", ","))],
    "thousands": [wide(number=lambda v: f'"{v:,}"')],
    "tabs in UTF-16": [wide(header="Zeit\tlevel\tvalve", between="\t").encode("utf-16")],
    "a legacy code page": [wide(header="time,level [°C],valve (%)").encode("cp1252")],
    "title and footer": [f"Tank 1,,\nTags,level,valve\nExported,{START}\n\n{wide()}End of report,,\n"],
    "a spreadsheet's": ["\ufeffTimestamp, LEVEL ,Valve,On\r\n,,,\r\n" + "\r\n".join(wide().splitlines()[:0:-1])],
    "old Mac line ends": [wide().replace("\n", "\r")],
    "date and time apart": [wide(lambda t: f"{t:%d.%m.%Y,%H:%M:%S}", "Date,Time,level,valve")],
    "a time column for each tag": [
        "level Time,level ValueY,valve Time,valve ValueY\n" + "".join(f"{t},{a},{t},{b}\n" for t, a, b in ROWS)
    ],
    "overlapping files": [wide(), wide()],
    "a setpoint stored on change": [
        series("level", zip(range(0, 80, 10), LEVEL, strict=True)),
        series("valve", [(-500, 0.1), (10, 0.2), (40, 0.3), (50, 0.4), (60.02, 0.5)]),
    ],
    "the tag in the title": [
        f"Tag: {tag}\nTimestamp,Value\n" + "".join(f"{row[0]},{row[column]}\n" for row in ROWS)
        for column, tag in ((1, "T1.LT.PV"), (2, "T1.FV.SP"))
    ],
}
STAMPS = [
    *(
        lambda t, form=form: t.strftime(form)
        for form in (
            *("%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d-%b-%y %H:%M:%S.%f", '"%B %d, %Y %H:%M:%S"'),
            *("%Y%m%dT%H%M%SZ", "%Y/%m/%d %H:%M:%S UTC", '"%a, %d %b %Y %H:%M:%S GMT"', "%Y%m%d%H%M%S"),
        )
    ),
    lambda t: f"{t - timedelta(hours=3.5):%Y-%m-%dT%H:%M:%S}-03:30",
    lambda t: f"{t.timestamp() * 1000:.0f}",
    lambda t: f"{t.timestamp() / 86400 + 25569:.10f}",
]


@pytest.mark.parametrize(
    "files",
    [*SHAPES.values(), *([wide(stamp)] for stamp in STAMPS)],
    ids=[*SHAPES, *(stamp(START) for stamp in STAMPS)],
)
def test_every_shape_gives_the_same_history(read, files):
    history = read(*files)
    assert history.times.tolist() == [t.timestamp() for t in TIMES]
    assert history.values.T.tolist() == [LEVEL, VALVE]
    assert history.joined.all()


@pytest.mark.parametrize(
    ("text", "lost", "reason"),
    [
        (
            wide().replace(",4.0,", ",Calc Failed,"),
            [2, 3],
            "level is not a number (first: 0.csv line 5, 'Calc Failed')",
        ),
        (wide().replace(",4.0,", ",-9999,"), [2, 3], "outside its valid range"),
        (wide().replace(",4.0,", ",1e999,"), [2, 3], "not a number"),
        (wide().replace(",4.0,0.2", ",4.0,I/O Timeout"), [2, 3], "valve is not a number"),
        (wide() + f"{TIMES[3].isoformat()},4.5,0.2", [2, 3], "two different values"),
        (long("Tag,Time,Value,Quality", ",Good").replace("4.0,Good", "4.0,Uncertain"), [2, 3], "bad quality"),
        (long().replace(f"T1.FV.SP,{TIMES[2].isoformat()},0.2\n", "").replace("0.4", "0.3"), [1, 2], "missing"),
        (wide().replace(",4.0,", ",4,0,"), [2], "more cells"),
        (wide().replace("13:00:00", "25:00:00"), [2], "without a clear time"),
    ],
)
def test_what_cannot_be_trusted_is_left_out_and_named(read, text, lost, reason):
    history = read(text)
    assert np.flatnonzero(~history.joined).tolist() == lost
    assert reason in "\n".join(history.left_out.lines())


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (wide(lambda t: f"{t:03/04/2026 %H:%M:%S}"), {}, "day first or month first.*line 2.*--dates"),
        (wide(lambda t: f"{t:%d/%m/%Y %H:%M:%S}") + "03/14/2026 00:00:00,1,1", {}, "but the month"),
        (wide(header="time;level;valve", between=";", number=lambda _: "1.234"), {}, "--decimal"),
        (wide(number=lambda _: '"1,234"'), {}, "--decimal"),
        (wide(header="time,level,other"), {}, r"No samples of valve \(or T1.FV.SP\)"),
        (wide(header="time,a,b"), {}, "historian_tag"),
        (wide(header="time,level,LEVEL"), {}, "two columns"),
        (wide(lambda t: f"{t:%H:%M:%S}"), {}, "no readable date"),
        (wide().replace(",4.0", ',"4.0'), {}, "line 5 is not valid CSV"),
        (wide(), {"period": 2}, "sampled every 10 s"),
        (wide(), {"period": 1e-7, "max_gap": 20}, "limit"),
        (wide(), {"timezone": "Mars"}, "--timezone"),
        (wide(), {"encoding": "runes"}, "--encoding"),
        (long("Tag,Time,Value,Quality", ",3"), {}, "--good-quality"),
        ("time,level,valve\n", {}, "no rows"),
        ("", {}, "empty"),
    ],
)
def test_a_doubt_gets_a_message_that_names_it(read, text, options, cause):
    with pytest.raises(HistoryError, match=cause):
        read(text, **options)


def test_options_settle_the_doubts(read):
    text = wide(lambda t: f"{t:03/04/2026 %H:%M:%S}", number=lambda _: '"1,234"')
    history = read(text, dates="dmy", decimal="comma", timezone="Europe/Berlin")
    assert datetime.fromtimestamp(history.times[0], UTC) == datetime(2026, 4, 3, 10, 59, 30, tzinfo=UTC)
    assert history.values[0].tolist() == [1.234, 1.234]


def test_the_hour_that_the_clocks_repeat_is_left_out(read):
    stamps = ("01:00", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "03:30")
    text = "time,level,valve\n" + "".join(f"2026-10-25 {stamp},{n},{n}\n" for n, stamp in enumerate(stamps))
    assert read(text, period=1800, timezone="Europe/Berlin").joined.tolist() == [True, False, True]


def test_finer_samples_are_resampled_and_an_outage_is_not_bridged(read):
    seconds = [*range(0, 34, 3), *range(1001, 1025, 3)]
    history = read(series("level", [(t, t) for t in seconds]), series("valve", [(0, 1), (14, 2), (1003, 3)]))
    assert history.values[:, 0] == pytest.approx([0, 10, 20, 30, 1001, 1011, 1021])
    assert history.values[:, 1].tolist() == [1, 1, 2, 2, 2, 3, 3]
    assert history.joined.tolist() == [True, True, True, False, True, True]


def test_a_loggers_jitter_does_not_shift_the_setpoint(read):
    stamps = np.arange(200) * 10 + np.random.default_rng(0).uniform(-1, 1, 200)
    history = read(
        *(series(tag, zip(stamps + late, range(200), strict=True)) for tag, late in (("level", 0), ("valve", 0.1)))
    )
    assert history.values.tolist() == [[n, n] for n in range(200)]
    assert history.joined.all()


def test_a_setpoint_is_not_held_far_past_its_export_nor_across_a_stop(read):
    level = series("level", [(t, t) for t in range(0, 5000, 10)])
    assert read(level, series("valve", [(0, 1), (10, 2)])).joined.sum() == 61
    stop = f"$RT_OFF$,{START.timestamp() + 100},0\nvalve,{START.timestamp() + 4900},2\n"
    assert read(level, series("valve", [(0, 1)]) + stop).joined.sum() == 10 + 9


NOISE = st.sampled_from(
    [*'",;\t\n\r-+.:/ T0e\x00\ufeff\u2212\u0663\u00b2', "99999999999999999999", "time", "level", "PM", "1e308"]
)


@settings(derandomize=True, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    text=st.sampled_from(
        [files[0] for files in SHAPES.values() if isinstance(files[0], str)] + list(map(wide, STAMPS))
    ),
    edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 6), NOISE), min_size=1, max_size=6),
)
def test_a_mangled_export_gives_sound_transitions_or_a_message(read, text, edits):
    for at, length, insert in edits:
        text = text[:at] + insert + text[at + length :]
    try:
        history = read(text)
    except HistoryError as error:
        assert str(error)
    else:
        starts = np.flatnonzero(history.joined)
        assert np.isfinite(history.values[[*starts, *starts + 1]]).all()
        assert np.abs(np.diff(history.times)[starts] - 10).max() <= 2.5
