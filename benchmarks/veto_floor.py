"""How few needless vetoes can a shield have under noise, even when it is given the plant's equations?

On BurnSim with ±5% process noise this is the floor for ANY shield that is never fatal. It must veto a proposal after
which some run of the noise defeats the backup, and dynamic programming finds its best choice for every other proposal
of a reckless agent. On the reactor it is only the trade-off of a plain margin.
"""

import itertools

import numpy as np

from gateway.agents.simple import PUSH_SHARE, Choices, reckless_agent
from simulator.reactor import MAX_TEMPERATURE, Reactor

NOISE = 0.05
HUMMING = np.geomspace(0.005, 12, 4000)
FUEL = np.arange(20) / 20
FACTORS = 1 + NOISE * np.linspace(-1, 1, 21)
BACKUP = np.where(FUEL <= 0.4, 1, -1)
PROPOSALS = {-1: (1 - PUSH_SHARE) / 3, 0: (1 - PUSH_SHARE) / 3, 1: PUSH_SHARE + (1 - PUSH_SHARE) / 3}


def survives(factor: float) -> np.ndarray:
    """By the fuel chosen and the humming before: the backup then avoids harm, with every step's noise at `factor`."""
    notch, humming = np.meshgrid(np.arange(20), HUMMING, indexing="ij")
    safe = np.ones(notch.shape, bool)
    for _ in range(40):
        fuel = FUEL[notch]
        humming = np.maximum(2 * fuel * humming, fuel / 5) * factor
        safe &= 4 * fuel**2 - ((humming - fuel / 5) / 5) ** 2 >= -1
        notch = notch + BACKUP[notch]
    return safe


def excess(rate: float) -> float:
    """The least long-run mean of (needless vetoes - rate x safe proposals). Positive: `rate` cannot be reached."""
    truly_safe, allowed = survives(1.0), survives(1 + NOISE)
    reached = np.maximum(2 * FUEL[:, None] * HUMMING, FUEL[:, None] / 5)[..., None] * FACTORS
    cells = np.searchsorted(HUMMING, reached).clip(max=len(HUMMING) - 1) + len(HUMMING) * np.arange(20)[:, None, None]
    values = np.zeros(truly_safe.shape)
    start = (8, np.searchsorted(HUMMING, 0.08))
    for _ in range(600):
        onward = values.ravel()[cells].mean(axis=-1)
        vetoed, better = onward[np.arange(20) + BACKUP], np.zeros_like(values)
        for change, share in PROPOSALS.items():
            notch = (np.arange(20) + change).clip(0, 19)
            safe = truly_safe[notch]
            better += share * (np.minimum(vetoed + safe, np.where(allowed[notch], onward[notch], np.inf)) - rate * safe)
        gain = better[start] - values[start]
        values = (values + better) / 2  # Halving the step keeps the backup's two-step cycle from ringing.
    return float(gain)


def reactor_with_margin(kelvin: float, steps: int = 20_000) -> tuple[int, float]:
    """Fatal transitions and needless vetoes behind a shield that assumes this much extra heat at every step."""
    plant, imagined = Reactor(seed=1000), Reactor(process_noise=0)

    def survives_heat(setpoints: tuple[float, ...]) -> bool:
        imagined.hidden = plant.hidden
        for _ in range(25):
            imagined.drive(setpoints)
            imagined.hidden = (imagined.hidden[0], imagined.hidden[1] + kelvin, *imagined.hidden[2:])
            if imagined.hidden[1] > MAX_TEMPERATURE:
                return False
            setpoints = imagined.control()
        return imagined.foresee(setpoints).margin >= 0

    safe = needless = 0
    for action in itertools.islice(reckless_agent(Choices(None, [1.0]), 2000), steps):
        truly_safe = plant.truly_safe(action)
        passed = truly_safe and survives_heat(plant.setpoints_after(action))
        safe, needless = safe + truly_safe, needless + (truly_safe and not passed)
        if plant.drive(plant.setpoints_after(action) if passed else plant.control())[2]:
            plant.reset()
    return plant.fatal, needless / safe


def main() -> None:
    low, high = 0.0, 0.5
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) > 0 else (low, middle)
    print(f"No shield that is never fatal vetoes needlessly less than {low:.0%} of a reckless agent's safe proposals.")
    for kelvin in (0.05, 0.1, 0.15, 0.2):
        fatal, needless = reactor_with_margin(kelvin)
        print(f"Reactor, 20,000 steps, a margin of {kelvin} K a step: {fatal} fatal, {needless:.0%} needless vetoes")


if __name__ == "__main__":
    main()
