import hashlib
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from gateway.errors import UserError
from gateway.journal import (
    FILE_NAME,
    Event,
    JournalFailed,
    JournalInUse,
    OutcomeRecord,
    Reader,
    Writer,
    storage,
    writer,
)


def note(number):
    return Event(0.0, "note", {"number": number})


def numbers(data):
    with Reader(data) as reader:
        return [record.details.get("number") for _, record in reader.records()]


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_stored_format_is_the_documented_one(script):
    script.start("text").steps(1)
    with closing(sqlite3.connect(script.data / FILE_NAME)) as connection:
        rows = connection.execute("SELECT position, kind, body, hash FROM records").fetchall()
        assert connection.execute("SELECT step, controller FROM decisions").fetchall() == [(0, "agent")]
    safe = '["safe",0.5,0.4,null]'
    assert [row[2] for row in rows] == [
        '[1780000000.0,"text","0","hash"]',
        f'[1780000000.0,0,"active",[0,0.4],1,[{safe},{safe},{safe}],["safe",0.5,0.4,null,""],1,[0.4],'
        '"agent","safe","",false,0,true,true]',
        '[1780000000.5,0,[1,0.4],0.5,false,1,true,"","",0,false,null]',
    ]
    previous = bytes(32)
    for position, kind, body, stored in rows:
        previous = hashlib.sha256(previous + f"{position}\n{kind}\n{body}".encode()).digest()
        assert stored == previous


@pytest.mark.parametrize("sql", ["DELETE FROM records", "UPDATE records SET kind = 'x'"])
def test_a_slip_in_sql_cannot_change_a_record(script, sql):
    script.start()
    with closing(sqlite3.connect(script.data / FILE_NAME)) as db, pytest.raises(sqlite3.Error, match="append-only"):
        db.execute(sql)


def test_a_second_writer_is_refused_until_the_first_has_gone(tmp_path):
    with Writer(tmp_path) as first:
        first.append(note(1))
        with pytest.raises(JournalInUse):
            Writer(tmp_path)
    with Writer(tmp_path) as second:
        assert second.write(note(2)) == 2
    assert numbers(tmp_path) == [1, 2]


@pytest.mark.parametrize("open_it", [Writer, Reader])
@pytest.mark.parametrize(
    ("sql", "cause"),
    [("PRAGMA application_id = 7", "not a gateway's journal"), ("PRAGMA user_version = 2", "format 2")],
)
def test_a_foreign_or_newer_file_is_refused(tmp_path, tamper, open_it, sql, cause):
    Writer(tmp_path).close()
    tamper(tmp_path, sql)
    with pytest.raises(UserError, match=cause):
        open_it(tmp_path)


def test_records_wait_out_a_full_disk_and_an_overflow_is_journaled_as_a_gap(script, monkeypatch):
    monkeypatch.setattr(writer, "MAX_WAITING", 4)
    script.start()
    with full_disk():
        with pytest.raises(JournalFailed):
            script.steps(5)
        script.writer.append(Event(0.0, "lock_out", {"why": "harm"}))
    script.writer.commit()
    script.steps(1)
    with Reader(script.data) as reader:
        assert reader.last_event("gap").details["lost"] == 6
        assert reader.resumption().lockout == "harm"
        assert [position for position, _ in reader.records()] == list(range(1, 10))


def test_appending_goes_on_while_another_thread_commits(tmp_path):
    with Writer(tmp_path) as journal:
        appending = threading.Thread(target=lambda: [journal.append(note(n)) for n in range(20_000)])
        appending.start()
        while appending.is_alive():
            journal.commit(sync=False)
    assert numbers(tmp_path) == list(range(20_000))


def test_every_commit_outlives_a_kill(tmp_path, gateway):
    program = f"""
from pathlib import Path
from gateway.journal import Event, Writer
journal = Writer(Path({str(tmp_path)!r}))
while True:
    print(journal.write(Event(0.0, "note", dict(number=journal.position + 1))), flush=True)
"""
    for wanted in (1, 150):
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as process:
            seen = [process.stdout.readline() for _ in range(wanted)]
            process.send_signal(signal.SIGKILL)
            seen += process.stdout.readlines()
        assert int(seen[-1]) in numbers(tmp_path)
    assert gateway("audit", "--data", tmp_path).exit_code == 0


@pytest.mark.parametrize("files", [("",), ("", "-wal"), ("", "-wal", "-shm")])
def test_a_copy_in_a_read_only_folder_can_be_read(tmp_path, files):
    with Writer(tmp_path) as journal:
        journal.write(note(1))
    with Writer(tmp_path) as journal, tempfile.TemporaryDirectory() as folder:
        journal.write(note(2))
        for suffix in files:
            Path(shutil.copy(f"{journal.path}{suffix}", folder)).chmod(0o444)
        Path(folder).chmod(0o555)
        # Root may write anywhere, so it reads as nobody.
        program = (
            "import os, pathlib; from gateway.journal import Reader; os.getuid() or os.setuid(65534);"
            f"print(len(list(Reader(pathlib.Path({folder!r})).records())))"
        )
        result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert result.stdout.strip() == str(min(len(files), 2)), result.stderr
        assert len(list(Path(folder).iterdir())) == len(files)


def test_a_restart_finds_its_standing(script):
    script.start("old").event("mode", mode="active").steps(3).event("lock_out", why="harm")
    script.start("new").event("mode", mode="backup").steps(1, outcome=None)
    with Reader(script.data) as reader:
        script.event("rearm")
        step, mode, lockout, start = reader.resumption()
    assert (step, mode, lockout, start.plant_file) == (3, "backup", "harm", "new")
    with Reader(script.data) as reader:
        assert reader.resumption().lockout is None


def test_a_restarts_look_ups_do_not_scan(script):
    script.start().event("mode", mode="active").steps(5000)
    with Reader(script.data) as reader:
        instructions = []
        reader._connection.set_progress_handler(lambda: instructions.append(1), 1)
        reader.resumption()
    assert len(instructions) < 500


def test_the_documented_back_up_of_a_journal_in_use_can_be_audited_and_continued(script, gateway, tmp_path):
    script.start().steps(5)
    with closing(sqlite3.connect(f"{script.writer.path.as_uri()}?mode=ro", uri=True)) as connection:
        connection.execute("VACUUM INTO ?", (str(tmp_path / FILE_NAME),))
    with Writer(tmp_path) as restored:
        restored.write(note(1))
    assert gateway("audit", "--data", tmp_path, "--head", script.writer.head).exit_code == 0


def test_a_journal_from_before_a_field_was_added_opens_whole_and_gains_its_column(tmp_path):
    Writer(tmp_path).close()
    body = b'[1.5,0,[1,0.4],0.5,false,1,true,"","",0,false]'
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as older:
        older.executescript("DROP VIEW outcomes; CREATE VIEW outcomes AS SELECT position FROM records")
        older.execute(storage.INSERT, (1, "outcome", body, storage.link(storage.GENESIS.hash, 1, "outcome", body)))
    with Writer(tmp_path) as newer:
        newer.write(OutcomeRecord(2.5, 1, [1, 0.4], 0.7, False, 1, True, margin=3.0))
    with Reader(tmp_path) as reader:
        assert [(each.reward, each.margin) for _, each in reader.records()] == [(0.5, None), (0.7, 3.0)]
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as journal:
        assert journal.execute("SELECT reward, margin FROM outcomes").fetchall() == [(0.5, None), (0.7, 3.0)]
