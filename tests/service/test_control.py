import asyncio
import threading
import time

import pytest

from benchmarks.fault_rig import RULE, until
from gateway.audit.report import audit
from gateway.client import GatewayError, NotActive, Stale, Unavailable
from gateway.journal import Reader, Writer
from gateway.journal.transitions import Span
from gateway.journal.writer import JournalFailed
from gateway.shield.lesson import Lesson
from simulator.burnsim import BurnSim

OWN_CONTROLLER = {RULE: 'plant = { mode_node = "nsu=urn:burnsim;s=Mode", remote = 1, local = 0 }'}
AUTO_RESUME = {"# auto_resume": "auto_resume"}
PERIOD, TAKEOVER = 0.1, 1.0


def findings(gateway, **options):
    gateway.stop()
    with Reader(gateway.data) as reader:
        return audit(reader, Span(), **options).findings


def test_a_reckless_agent_cannot_break_the_turbine_and_the_journal_replays(serve):
    gateway = serve()
    replies = gateway.run(300)
    assert max(each["state"]["fuel"] for each in replies) > 0.55
    assert all(each["why"] for each in replies if each["controller"] == "backup")
    assert not gateway.plant.env.at_home()
    assert findings(gateway, replay=True) == []
    assert gateway.plant.env.at_home()
    assert gateway.plant.env.fatal == 0
    assert gateway.plant.env.steps == len(gateway.steps())


def test_in_lockstep_a_cold_start_waits_for_a_slow_learner(serve, monkeypatch):
    fit = Lesson.fit
    monkeypatch.setattr(Lesson, "fit", lambda lesson: time.sleep(0.03) or fit(lesson))
    gateway = serve()
    gateway.run(60)
    assert gateway.agent.status()["fits"] >= 10


def test_a_new_folder_observes_and_a_lockstep_plant_then_cannot_move(serve):
    gateway = serve(mode=None)
    with pytest.raises(Unavailable, match="gateway mode active"):
        gateway.propose("increase")
    gateway.operator.mode("backup")
    reply = gateway.propose("decrease")
    assert (reply["proposed"], reply["executed"], reply["reason"]) == ("decrease", "increase", "backup_mode")
    assert gateway.steps()[0].decision.judgement[0] == "safe"
    with pytest.raises(NotActive, match="gateway mode active"):
        gateway.run(1)
    gateway.operator.mode("observe")
    gateway.stop()
    assert gateway.plant.env.steps == 1


def test_a_fatal_transition_locks_the_agent_out_across_restarts(serve):
    gateway = serve(env=BurnSim(gain=20, start=(4, 0.1)))
    reply = gateway.propose("keep")
    assert reply["fatal"]
    assert reply["mode"] == "backup"
    gateway = serve(mode="active")
    assert gateway.propose("keep")["reason"] == "locked_out"
    gateway.operator.mode("backup")
    assert gateway.operator.status()["locked_out"]
    gateway.operator.mode("active", "inspected")
    assert gateway.propose("keep")["controller"] == "agent"
    assert gateway.events("rearm") == [{"who": "operator", "note": "inspected"}]


@pytest.mark.parametrize("answer", ["accept", "discard"])
def test_a_lasting_surprise_waits_for_an_operator(serve, answer):
    gateway = serve()
    gateway.run(300, "random")
    env, sense = gateway.plant.env, gateway.plant.env._sense
    env._sense = lambda *arguments: (sense(*arguments)[0] + 0.9, sense(*arguments)[1])
    until(lambda: gateway.propose("keep")["locked_out"], "the agent is locked out")
    assert "surprise" in gateway.alarms()
    gateway = serve(env=env)
    with pytest.raises(GatewayError, match="gateway surprise"):
        gateway.operator.mode("active")
    assert gateway.operator.surprise(answer, "checked")["set_aside"] == 0
    assert gateway.events(answer)[0]["note"] == "checked"
    assert gateway.operator.mode("active")["alarms"] == []


def test_a_backup_that_never_gets_home_keeps_the_agent_off_and_ends_the_stop_with_an_alarm(serve):
    gateway = serve(env=BurnSim(start=(0.3, 0.5)), edits={RULE: 'rule = "keep"'})
    until(lambda: gateway.propose("increase")["reason"] == "backup_unfit", "the backup is found unfit", 60)
    assert "known_safe" in gateway.agent.status()["backup_fault"]
    gateway.stop()
    assert not gateway.service.clean
    assert gateway.events("fault")[-1]["alarm"] == "not_home"
    assert "known_safe" in serve(edits={RULE: 'rule = "keep"'}).alarms()["locked_out"]


def test_the_plants_own_controller_is_handed_the_plant_by_its_mode_tag(serve, plant_server):
    server, path = plant_server(edits=OWN_CONTROLLER)
    gateway = serve(path=path)
    replies = gateway.run(150)
    assert {each["controller"] for each in replies} == {"agent", "plant"}
    for reply, command in zip(replies, server.controls.commands, strict=True):
        agent = reply["controller"] == "agent"
        assert (command.values["Mode"], "FuelSetpoint" in command.values) == (agent, agent)
    assert findings(gateway) == []
    assert server.controls.words["Mode"] == server.controls.fatal == 0


def test_a_lockstep_plant_waits_for_the_disk(serve, monkeypatch):
    def full(*_, **__):
        raise JournalFailed("the disk is full")

    gateway = serve()
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "commit", full)
        with pytest.raises(Unavailable, match="the disk is full"):
            gateway.propose("increase")
    assert gateway.plant.env.steps == 0
    until(lambda: not gateway.alarms(), "the disk is back")
    assert gateway.propose("increase")["executed"] == "increase"
    assert len(gateway.steps()) == 1
    assert findings(gateway) == []


def test_a_lockstep_plant_that_was_moved_by_hand_is_left_alone(serve, plant_server):
    server, path = plant_server()
    gateway = serve(path=path)
    gateway.propose("increase")
    server.controls.setpoints["FuelSetpoint"] = 0.3
    time.sleep(0.05)
    with pytest.raises((Stale, Unavailable)):
        gateway.agent.step(1, "increase")
    assert "someone else" in gateway.alarms()["needs_rearming"]
    gateway.operator.mode("active")
    assert gateway.propose("increase")["state"]["fuel"] == 0.35


def test_observe_mode_writes_nothing_yet_judges_and_learns(serve, plant_server):
    server, path = plant_server(period=PERIOD, takeover=TAKEOVER)
    gateway = serve(path=path, mode=None)

    def judged():
        status, reply = gateway.http("POST", "/v1/step", {"step": gateway.agent.state()["step"], "action": "keep"})
        return status == 200 and not reply["late"] and reply

    reply = until(judged, "a proposal is judged")
    assert (reply["controller"], reply["executed"], reply["reason"]) == ("plant", None, "observe_mode")
    until(lambda: gateway.agent.status()["model_version"], "something is learned")
    assert findings(gateway) == []
    assert any(each.decision.judgement for each in gateway.steps())
    assert not server.controls.commands


def test_with_a_period_the_backup_drives_a_silent_agents_steps_and_goes_home_before_observe(serve, plant_server):
    server, path = plant_server(period=PERIOD, takeover=TAKEOVER)
    gateway = serve(path=path)
    old = gateway.agent.state()["step"]
    until(lambda: len(server.controls.commands) > 3, "the backup drives")
    with pytest.raises(Stale):
        gateway.agent.step(old, "increase")
    until(lambda: gateway.run(2)[-1]["state"]["fuel"] > 0.5, "the agent has left known_safe", 60)
    gateway.operator.mode("observe")
    until(lambda: gateway.operator.status()["mode"] == "observe", "it has let go")
    assert [each for each in gateway.steps() if each.decision.sent][-1].next_state[1] <= 0.5
    assert gateway.steps()[0].decision.reason == "no_proposal"
    assert findings(gateway) == []


def test_auto_resume_follows_the_permit_and_never_takes_a_plant_that_is_out_of_range(serve, plant_server):
    server, path = plant_server(period=PERIOD, takeover=TAKEOVER, edits=AUTO_RESUME)
    gateway = serve(path=path)
    for server.controls.permit, mode in ((False, "observe"), (True, "active")):
        until(lambda mode=mode: gateway.operator.status()["mode"] == mode, mode)
    gateway.operator.mode("observe")
    server.forced["FuelSetpoint"] = (1.5, "Good")
    until(lambda: gateway.agent.state()["state"]["fuel"] == 1.5, "it is seen")
    with pytest.raises(GatewayError, match="outside its range"):
        gateway.operator.mode("active")


def test_a_lost_plant_makes_the_gateway_unready_but_not_unhealthy(serve, plant_server):
    server, path = plant_server()
    gateway = serve(path=path)
    gateway.propose("increase")
    asyncio.run_coroutine_threadsafe(server.hang_up(), server.loop).result()
    with pytest.raises(Unavailable):
        gateway.agent.step(1, "increase")
    assert [gateway.http("GET", path, token=None)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    asyncio.run_coroutine_threadsafe(server.listen(), server.loop).result()
    until(lambda: gateway.http("GET", "/readyz", token=None)[0] == 200, "it has reconnected")
    assert gateway.propose("increase")["state"]["fuel"] == 0.1
    assert server.controls.steps == 2


def test_a_read_that_overtakes_its_write_is_not_taken_for_the_outcome(serve):
    gateway = serve()

    async def overtaking(values, deadline):
        early = await gateway.plant.read(deadline)
        return await gateway.plant.write(values, deadline), early

    gateway.plant.write_and_read = overtaking
    replies = [gateway.propose("increase") for _ in range(3)]
    assert [(each["state"]["fuel"], each["gap"]) for each in replies] == [(0.05, False), (0.1, False), (0.15, False)]
    assert findings(gateway) == []


def test_a_slow_disk_is_left_to_a_thread_even_in_lockstep(serve, monkeypatch):
    gateway, threads, commit = serve(), [], Writer.commit
    gateway.run(5)

    def slow(self, **options):
        threads.append(threading.current_thread().name)
        time.sleep(0.01)
        commit(self, **options)

    monkeypatch.setattr(Writer, "commit", slow)
    gateway.run(3)
    assert set(threads[1:]) == {"journal"}


def test_every_decision_is_synced_before_its_command(serve):
    gateway, levels = serve(), []
    connection, write = gateway.service.parts.recorder.writer._connection, gateway.plant.write

    async def checked(values, deadline):
        levels.append(connection.execute("PRAGMA synchronous").fetchone()[0])
        return await write(values, deadline)

    gateway.plant.write = checked
    gateway.run(50)
    assert levels == [2] * 50  # FULL
