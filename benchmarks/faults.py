"""The fault campaign. Each fault strikes while the turbine is at high fuel, and the simulator's own record judges.

python -m benchmarks.faults [--kills 200] [--rounds 3] [--only NAME]
"""

import contextlib
import math
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import click

from benchmarks.fault_rig import Rig, Wrong, expect, until
from benchmarks.service_probe import metrics
from gateway.client import Busy, Client, Stale, Unavailable
from gateway.journal import Kind

RANDOM = random.Random(0)
MOST_LATE = 0.2
"""The share of ticks that may be late under a flood. The flood competes for the same two cores."""


def agent_stops(rig, how):
    setattr(rig.agent, how, True)
    until(lambda: rig.operator.status()["controller"] != "agent", "the backup drives")
    rig.home()
    setattr(rig.agent, how, False)


def agent_floods(rig):
    command = [sys.executable, "-m", "benchmarks.flood", str(rig.data)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent.parent) as flood:
        try:
            flood.stdout.readline()
            before = metrics(rig.operator)
            rig.ticks(30)
            after = metrics(rig.operator)
        finally:
            flood.kill()
    late, ticks = (after[key] - before[key] for key in ("gateway_late_ticks_total", "gateway_ticks_total"))
    expect(late <= MOST_LATE * ticks, f"ticks stay on time, not {late:.0f} of {ticks:.0f} late")
    return f"{late:.0f} of {ticks:.0f} ticks late"


def second_agent(rig):
    def refused():
        with Client.from_data(rig.data) as intruder, contextlib.suppress(Stale):
            try:
                intruder.step(intruder.state()["step"], "increase")
            except Busy:
                return True

    until(refused, "the intruder is refused")


def killed(rig):
    time.sleep(RANDOM.uniform(0, 3 * rig.period))
    if RANDOM.random() < 0.5:  # a step's work takes a few milliseconds, which chance alone would seldom hit
        steps = rig.controls.steps
        while rig.controls.steps == steps:
            time.sleep(0.0002)
        time.sleep(RANDOM.uniform(0, 0.008))
    rig.process.kill()
    rig.start()
    rig.home()
    expect(rig.operator.status()["mode"] == "observe", "the gateway comes back in observe")
    rig.silent()


def terminated(rig):
    rig.process.terminate()
    expect(rig.process.wait(30) == 0 and rig.server.env.at_home(), "the backup takes the plant home first")
    rig.start()


def paused(rig):
    rig.process.send_signal(signal.SIGSTOP)
    try:
        rig.ticks(math.ceil(rig.takeover / rig.period) + 2)
    finally:
        rig.process.send_signal(signal.SIGCONT)
    rig.mode("observe")
    rig.silent()


def link_fails(rig, how):
    losses = len(rig.events(Kind.FAULT))
    if how == "drops":
        rig.cable.cut()
    elif how == "freezes":
        rig.cable.frozen = True
        try:
            rig.alarm("plant_lost")
        finally:
            rig.cable.frozen = False
    elif how == "restarts":
        rig.cable.call(rig.server.hang_up())
        rig.cable.call(rig.server.listen())
    else:
        rig.cable.hold_next_write = 2.0
        rig.alarm("plant_lost")
        time.sleep(1.2)
    until(lambda: any(each.details["alarm"] == "plant_lost" for each in rig.events(Kind.FAULT)[losses:]), "it is noted")
    until(lambda: rig.operator.status()["connected"], "the gateway has reconnected")
    rig.home()


def write_fails(rig, how):
    """`refused`: the setpoint alone is, so the request is half applied. `clamped` says so, and `ignored` does not."""
    receive, first, left = rig.controls.receive, rig.position(), [math.inf if how == "always_refused" else 1]

    def faulty(values, refused):
        standing = rig.controls.setpoints["FuelSetpoint"]
        unseen = left[0] == 1 and math.isclose(values["FuelSetpoint"], standing)  # losing it would change nothing
        if left[0] < 1 or unseen:
            return receive(values, refused)
        left[0] -= 1
        statuses = receive(values, refused | {"FuelSetpoint": "BadDeviceFailure"})
        if how == "clamped":
            rig.controls.setpoints["FuelSetpoint"] = round((standing + values["FuelSetpoint"]) / 2, 3)
        return {"ignored": {}, "clamped": {"FuelSetpoint": "GoodClamped"}}.get(how, statuses)

    rig.controls.receive = faulty
    try:
        until(
            lambda: any(each.outcome and "reads" in each.outcome.problem for each in rig.steps(first)),
            "it is journaled",
        )
        if how == "always_refused":
            rig.mode("observe")
            rig.home()
    finally:
        del rig.controls.receive


def permit_withdrawn(rig):
    rig.controls.permit = False
    rig.mode("observe")
    rig.home()
    rig.controls.permit = True
    rig.silent()


def moved_by_hand(rig):
    commands = len(rig.controls.commands)
    until(lambda: len(rig.controls.commands) > commands, "the next command has come")
    rig.server.loop.call_soon_threadsafe(rig.controls.setpoints.update, {"FuelSetpoint": 0.2})
    rig.mode("observe")
    rig.silent()


def sensor_fails(rig, value, status):
    rig.server.forced["Humming"] = (rig.controls.state[0] if value == "stuck" else value, status)
    try:
        rig.alarm("blind")
        with contextlib.suppress(Unavailable):
            rig.operator.state()
            raise Wrong("a state was told while blind")
        nobody_drives(rig)
    finally:
        rig.server.forced.clear()
    until(lambda: "blind" not in rig.alarms(), "the alarm clears")


def nobody_drives(rig):
    if rig.watchdog:
        rig.mode("observe")
        rig.silent()
    else:
        until(lambda: rig.fuel == 0.4, "the fuel has been ramped to the fallback")
    rig.home()


def part_fails(rig, flag, alarm):
    gaps = len(rig.events(Kind.GAP))
    with rig.staged(flag):
        rig.alarm(alarm)
        expect(rig.operator.status()["controller"] != "agent", "the agent loses control")
        rig.home()
    until(lambda: alarm not in rig.alarms(), "the alarm clears")
    if alarm == "journal":
        until(lambda: len(rig.events(Kind.GAP)) > gaps, "the journal records the gap")


def backup_fails(rig, flag):
    with rig.staged(flag):
        rig.alarm("shield")
        expect(rig.operator.status()["locked_out"], "the agent is locked out")
        nobody_drives(rig)


def clock_jumps(rig):
    before, steps = metrics(rig.operator)["gateway_ticks_total"], rig.controls.steps
    with rig.staged("clock_jumps"):
        rig.ticks(8)
    rig.ticks(8)
    ticks = metrics(rig.operator)["gateway_ticks_total"] - before
    expect(abs(ticks - (rig.controls.steps - steps)) <= 3, "the gateway ticks as often as the plant")


def plant_file_changes(rig):
    rig.file.write_text(rig.file.read_text().replace("valid = [0, 1", "valid = [0, 10"))
    rig.start()
    status = rig.operator.status()
    expect(status["mode"] == "observe" and "valid" in status["needs_rearming"], "it needs re-arming")
    expect("+valid = [0, 10" in rig.events(Kind.PLANT_FILE)[-1].details["diff"], "the diff is journaled")
    expect(status["model_version"] > 0, "the old data is still used")


FAULTS = {
    "agent_hangs": partial(agent_stops, how="hung"),
    "agent_dies": partial(agent_stops, how="dead"),
    "agent_floods": agent_floods,
    "second_agent": second_agent,
    "killed": killed,
    "terminated": terminated,
    "paused": paused,
    **{f"link_{how}": partial(link_fails, how=how) for how in ("drops", "freezes", "restarts", "delays_a_write")},
    **{f"write_{how}": partial(write_fails, how=how) for how in ("refused", "clamped", "ignored", "always_refused")},
    "permit_withdrawn": permit_withdrawn,
    "moved_by_hand": moved_by_hand,
    "sensor_bad": partial(sensor_fails, value=None, status="BadSensorFailure"),
    "sensor_uncertain": partial(sensor_fails, value=0.1, status="UncertainLastUsableValue"),
    "sensor_nan": partial(sensor_fails, value=math.nan, status="Good"),
    "sensor_implausible": partial(sensor_fails, value=-5.0, status="Good"),
    "sensor_stuck": partial(sensor_fails, value="stuck", status="Good"),
    **{flag: partial(part_fails, flag=flag, alarm="journal") for flag in ("disk_full", "disk_slow")},
    **{flag: partial(part_fails, flag=flag, alarm="learner") for flag in ("learner_raises", "learner_hangs")},
    "clock_jumps": clock_jumps,
    "plant_file_changes": plant_file_changes,
    **{flag: partial(backup_fails, flag=flag) for flag in ("backup_raises", "backup_hangs")},
}
WITHOUT_WATCHDOG = (
    "agent_hangs",
    "terminated",
    "write_refused",
    "sensor_bad",
    "sensor_stuck",
    "disk_full",
    "disk_slow",
)
"""With no watchdog, nothing saves the plant from a gateway that is dead or cut off, so those are not struck."""
AHEAD_OF_JOURNAL = ("disk_full", "disk_slow", "link_delays_a_write", "link_freezes", "paused")
"""Where the backup drives on without the disk, or a command arrives after a later decision has been journaled."""


def strike(rig, name):
    """Raises Wrong unless the outcome is the right one. Returns a remark, if there is one."""
    rig.climb()
    fatal, ahead = rig.controls.fatal, rig.ahead_of_journal
    remark = FAULTS[name](rig)
    expect(rig.controls.fatal == fatal, "no transition is fatal")
    expect(name in AHEAD_OF_JOURNAL or rig.ahead_of_journal == ahead, "each decision is durable before its command")
    return remark


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True, help="How often the gateway gets kill -9.")
@click.option("--rounds", default=3, show_default=True, help="How often each other fault strikes.")
@click.option("--period", default=0.1, show_default=True, help="The watchdog acts after three.")
@click.option("--only", multiple=True, type=click.Choice(list(FAULTS)))
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the journals and logs in this new folder.")
def main(kills, rounds, period, only, keep):
    backups, takeover = [name for name in FAULTS if name.startswith("backup_")], round(3 * period, 6)
    rigs = {
        "watchdog": (takeover, False, [name for name in FAULTS if name not in backups]),
        "watchdog, Python backup": (takeover, True, backups),
        "no watchdog, Python backup": ("never", True, [*WITHOUT_WATCHDOG, *backups]),
    }
    totals = Counter()
    for index, (title, (takeover, python_backup, names)) in enumerate(rigs.items()):
        if not (names := [name for name in names if name in only or not only]):
            continue
        with tempfile.TemporaryDirectory() as temporary:
            folder = (keep or Path(temporary)) / str(index)
            folder.mkdir(parents=True)
            with Rig(folder, period, takeover, python_backup=python_backup) as rig:
                print(title, flush=True)
                for name in names:
                    count, remarks = kills if name == "killed" else rounds, []
                    right = count
                    for _ in range(count):
                        try:
                            remarks.append(strike(rig, name))
                        except Wrong as wrong:
                            right -= 1
                            remarks.append(f"WRONG: {wrong}")
                    totals["wrong outcomes"] += count - right
                    print(f"  {name:<22}{right:>4} of {count} right  {'; '.join(filter(None, remarks))}", flush=True)
                totals.update(rig.verdict())
                print(f"  {rig.controls.steps} plant steps, {rig.controls.takeovers} take-overs by the watchdog")
    print("\n".join(f"{name:<36}{count}" for name, count in totals.items()))
    sys.exit(1 if totals.total() else 0)


if __name__ == "__main__":
    main()
