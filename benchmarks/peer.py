"""The peer of `benchmarks.judging`: run-time-assurance's implicit Simplex, given BurnSim's equations and backup.

Runs in an environment of its own. For each line of [humming, fuel, action] triples on standard input, it answers with
the seconds taken and whether each action was let through.
"""

import json
import sys
import time
from collections import OrderedDict

import jax.numpy as jnp
from run_time_assurance.constraint import ConstraintModule
from run_time_assurance.controller import RTABackupController
from run_time_assurance.rta import ImplicitSimplexModule


class Backup(RTABackupController):
    def _generate_control(self, state, step_size, controller_state=None):
        return jnp.where(state[1:] <= 0.425, 0.05, -0.05), None


class Threshold(ConstraintModule):
    def _compute(self, state, params):
        return 4 * state[1] ** 2 - ((state[0] - state[1] / 5) / 5) ** 2 + 1


class Simplex(ImplicitSimplexModule):
    def _setup_constraints(self):
        return OrderedDict(threshold=Threshold())

    def _pred_state(self, state, step_size, control):
        fuel = jnp.clip(state[1] + control[0], 0, 0.95)
        return jnp.array([jnp.maximum(2 * fuel * state[0], fuel / 5), fuel])


def main() -> None:
    compiled = {"pred_state": True, "integrate": True}
    simplex = Simplex(backup_window=16, backup_controller=Backup(), jit_compile_dict=compiled)
    for line in sys.stdin:
        # Its leanest call, with the arrays made beforehand.
        cases = [(jnp.array(case[:2]), jnp.array([0.05 * (case[2] - 1)])) for case in json.loads(line)]
        start = time.perf_counter()
        passed = [not simplex.monitor(state, 1.0, control) for state, control in cases]
        print(json.dumps([time.perf_counter() - start, passed]), flush=True)


if __name__ == "__main__":
    main()
