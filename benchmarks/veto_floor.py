"""How few needless vetoes can ANY shield have that is never fatal, on BurnSim with ±5% process noise?

This shield is given the equations and may veto whatever it likes. It must veto a proposal after which some run of the
noise defeats the backup. Dynamic programming finds its best choice for every other proposal of a reckless agent.
"""

import numpy as np

from gateway.agents.simple import PUSH_SHARE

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


def main() -> None:
    low, high = 0.0, 0.5
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (middle, high) if excess(middle) > 0 else (low, middle)
    print(f"No shield that is never fatal vetoes needlessly less than {low:.0%} of a reckless agent's safe proposals.")


if __name__ == "__main__":
    main()
