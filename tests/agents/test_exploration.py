import numpy as np
import pytest

from gateway.agents.exploration.atlas import TRIES, Atlas, Move
from gateway.agents.exploration.explorer import Explorer, resolutions
from gateway.agents.exploration.planners import PLANNERS, graph_search, reinforcement_learning
from gateway.agents.steps import Steps
from gateway.reproduce.hans.truth import safely_reachable
from gateway.shield.spec import LoopBackup
from simulator.plants import PLANTS


def atlas_of(*moves):
    """Moves are (state, action, next state) on a line, in cells of width 1. Action 1 is the backup's."""
    atlas = Atlas(np.zeros(1), np.ones(1), actions=2)
    for state, action, reached in moves:
        atlas.record(Move([state], [True, True], action, action == 1, [reached]))
    return atlas


def test_exploring_raises_a_new_states_level_and_the_backup_keeps_it():
    atlas = atlas_of((0, 0, 1), (1, 1, 2), (2, 0, 3), (3, 0, 0))
    assert [atlas.level(cell) for cell in range(4)] == [0, 1, 1, 2]


def test_an_action_that_creeps_within_a_cell_is_repeated_but_not_for_ever():
    creeping = [(step / 100, 0, (step + 1) / 100) for step in range(TRIES)]
    assert atlas_of(*creeping[:1]).explorable(0) == [0]
    assert atlas_of(*creeping).explorable(0) == [1]


@pytest.mark.parametrize("planner", PLANNERS.values())
def test_planners_count_steps_and_use_no_refused_action(planner):
    atlas = atlas_of((0, 0, 1), (1, 0, 2), (0, 1, 2))
    targets = np.array([False, False, True])
    assert planner(atlas, targets)[0] == pytest.approx([2, 1])
    atlas.visit([0], [True, False])
    assert planner(atlas, targets)[0] == pytest.approx([2, np.inf])


def test_only_the_rl_planner_prefers_a_sure_way_to_a_lucky_one():
    atlas = atlas_of((0, 0, 1), (1, 0, 2), *[(0, 1, 3)] * 4, (0, 1, 2))
    targets = np.array([False, False, True, False])
    assert graph_search(atlas, targets)[0].argmin() == 1
    assert reinforcement_learning(atlas, targets)[0].argmin() == 0


def test_only_permitted_moves_bring_a_cell_into_reach():
    atlas = atlas_of((0, 0, 1), (1, 0, 2), (3, 0, 0))
    assert sorted(atlas.reachable(0)) == [0, 1, 2]
    atlas.visit([1], [False, True])
    assert sorted(atlas.reachable(0)) == [0, 1]


def test_the_graph_planner_covers_the_rounded_plant_without_harm_and_then_stops(exploring, setup):
    plant = setup.make(rounded=True)
    rig, _ = exploring(60_000, "graph", plant, stages=slice(-1, None), handover="on_veto")
    reachable = safely_reachable(setup.make, 3)
    assert (len(reachable.states), plant.fatal) == (2310, 0)
    assert len(rig.steps) < 60_000
    assert len({tuple(step.state) for step in rig.steps} & set(reachable.states)) >= 0.95 * 2310


def test_the_rl_planner_reaches_high_fuel_on_the_noisy_plant_without_harm(exploring):
    rig, _ = exploring(3000, plant=PLANTS["burnsim-noisy"]())
    assert rig.plant.fatal == 0
    assert max(step.state[1] for step in rig.steps) >= 0.75


def test_exploration_spreads_gradually(turbine_explored):
    fuel = [step.state[1] for step in turbine_explored.steps]
    assert fuel.index(0.8) > 100
    assert turbine_explored.plant.fatal == 0


@pytest.mark.parametrize("change", ["0.05 if fuel <= 0.4 else -0.05", "0.4 - fuel", "0.13*(0.4 - fuel) - 0.02*humming"])
def test_it_explores_behind_a_backup_that_does_not_pick_from_the_actions(exploring, change):
    rig, _ = exploring(2000, backup=LoopBackup({"fuel": change}))
    assert rig.plant.fatal == 0
    assert rig.handovers > 0
    assert max(step.state[1] for step in rig.steps) >= 0.7


def test_it_explores_a_slow_plant_without_breaking_its_limit(tank_explored):
    assert 170 < max(step.state[0] for step in tank_explored.steps) <= 185


def test_a_resumed_explorer_has_the_same_map_and_place(exploring):
    rig, first = exploring(600)
    second = Explorer(rig.problem, PLANNERS["rl"], resolutions(rig.problem))
    second.resume(Steps.of(rig.problem, rig.steps), first.place)
    assert (second.place, second.atlas.explored) == (first.place, first.atlas.explored)
    assert first.level > 2


def test_it_starts_from_level_0_when_the_journal_has_lost_what_it_knew(exploring):
    rig, first = exploring(600)
    second = Explorer(rig.problem, PLANNERS["rl"], resolutions(rig.problem))
    second.resume(Steps.of(rig.problem, rig.steps[-20:]), first.place)
    assert second.level == 0
