"""Neural Fitted Q-Iteration (Riedmiller, 2005) on scikit-learn's multi-layer perceptron."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from gateway.agents.checkpoint import Checkpoint
from gateway.agents.policy import Layer, Network, Policy, PolicyFile
from gateway.agents.problem import Problem
from gateway.agents.training.neighbours import Neighbours
from gateway.agents.training.rehearsal import best_of
from gateway.agents.training.samples import Samples, rewarded
from gateway.agents.updates import state_values
from gateway.shield.spec import Floats

PATTERNS = 4000
HIDDEN = (20, 20)
FEWEST_ITERATIONS = 100
"""There are more where the discount looks further ahead than this."""
REHEARSALS = 60
FIT_STEPS = 150
"""Of L-BFGS in each iteration, from the weights of the one before."""
STEP = 0.7
"""How far each iteration moves the targets. With whole steps, the values of a cyclic policy ring for ever."""


class _Inputs:
    """The network's input for a state and an action: the state with its setpoints moved, and the move."""

    def __init__(self, problem: Problem, states: Floats) -> None:
        first = len(problem.sensors)
        mean, spread = states.mean(axis=0), np.maximum(states.std(axis=0), 1e-3)
        moves = np.pad(problem.changes, ((0, 0), (first, 0))) / problem.span
        self.weights = np.pad(np.diag(1 / spread), ((0, 0), (0, len(problem.actuators))))
        self.offsets = np.column_stack([(moves - mean) / spread, (moves / spread)[:, first:]])

    def __call__(self, states: Floats) -> Floats:
        """By action and state."""
        inputs: Floats = states @ self.weights + self.offsets[:, None]
        return inputs

    def network(self, net: MLPRegressor) -> Network:
        """The net, with these inputs folded into its first layer."""
        first, *rest = net.coefs_
        layers = zip([self.weights @ first, *rest], net.intercepts_, strict=True)
        return Network(
            layers=[Layer(weights=weights.tolist(), biases=biases.tolist()) for weights, biases in layers],
            offsets=(self.offsets @ first).tolist(),
        )


def train_nfq(
    problem: Problem,
    samples: Samples,
    *,
    beta: float = 0.0,
    gamma: float = 0.99,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Policy:
    """Successive iterations' policies differ, and the last is not the best. The one that rehearses best is kept."""
    samples = rewarded(samples)
    plant = Neighbours(problem, samples)
    patterns = samples.take(np.random.default_rng(seed).permutation(len(samples.states))[:PATTERNS])
    inputs = _Inputs(problem, patterns.states)
    taken = inputs(patterns.states)[patterns.actions, np.arange(len(patterns.actions))]
    following = inputs(patterns.next_states).reshape(-1, taken.shape[1])
    permitted = plant.precedent(patterns.next_states)[0].T
    rewards = patterns.rewards / plant.reward_scale
    net = MLPRegressor(
        hidden_layer_sizes=HIDDEN,
        activation="tanh",
        solver="lbfgs",
        alpha=1e-4,
        max_iter=FIT_STEPS,
        tol=0,
        warm_start=True,
        random_state=seed,
    )
    iterations = max(FEWEST_ITERATIONS, round(1 / (1 - gamma)))
    rehearsed = np.linspace(iterations - 1, 0.4 * iterations, REHEARSALS).round()
    saved = Checkpoint(checkpoint, taken.tobytes() + rewards.tobytes() + repr((beta, gamma, seed)).encode())
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        done, worth, best = 0, np.zeros(len(rewards)), list[Policy]()
        if earlier := saved.get("nfq"):
            done, values, files, weights, biases = earlier
            worth, best = np.array(values), [Policy(PolicyFile(**file)) for file in files]
            net.fit(taken, rewards)  # scikit-learn makes its layers only in a fit
            net.coefs_, net.intercepts_ = list(map(np.array, weights)), list(map(np.array, biases))
        for iteration in range(done, iterations):
            targets = rewards + gamma * np.where(patterns.fatal, worth.min() - 1, worth)
            net.fit(taken, targets - targets.mean())  # a constant changes no choice, and would only grow
            values = net.predict(following).reshape(permitted.shape)
            worth += STEP * (state_values(values, permitted, beta) - worth)
            if iteration in rehearsed:
                rule = inputs.network(net)
                policy = problem.policy("nfq", rule, beta=beta, gamma=gamma, seed=seed, iteration=iteration)
                best = [best_of([*best, policy], plant, beta)]
            layers = ([each.tolist() for each in part] for part in (net.coefs_, net.intercepts_))
            saved.put("nfq", [iteration + 1, worth.tolist(), [each.file.model_dump() for each in best], *layers])
            progress((iteration + 1) / iterations)
    saved.finish()
    return best[0]
