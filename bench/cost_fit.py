"""Fits a cost model to the times of many configs, and reports how well it chooses among them.

The fit cares first for the time of the config that the model would choose, and then for the times
themselves. It also keeps each rate near its present value, since several trade off against others.
"""

import itertools
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from cost_model import Candidates, Values

# Configs whose modelled times differ by this share are about equally likely to be chosen.
SOFTNESS = 0.01
DISTURBED = 0.22
CHOICE_WEIGHT, RANKING_WEIGHT, TIME_WEIGHT, RATE_WEIGHT = 4.0, 1.0, 0.3, 0.04


class Row:
    def __init__(self, row: dict[str, Any]) -> None:
        self.name: str = row["name"]
        self.candidates = Candidates(**row["sizes"])
        self.configs = [name for name in row["us"] if name in self.candidates.names]
        self.indices = self.candidates.indices(self.configs)
        self.measured: Values = np.log([row["us"][name] for name in self.configs])

    @property
    def losses(self) -> Values:
        """Each config's log time over the best one's."""
        return self.measured - float(self.measured.min())

    def drop_disturbed(self, rates: Values) -> None:
        """The GPU's clock dips now and then, which would pass for a fault of that config."""
        excess = self.measured - self.modelled(rates)
        kept = excess - np.median(excess) < DISTURBED
        self.configs = list(itertools.compress(self.configs, kept))
        self.indices, self.measured = self.indices[kept], self.measured[kept]

    def modelled(self, rates: Values) -> Values:
        return np.log(self.candidates.microseconds(rates, self.indices))

    def residuals(self, rates: Values, chooses: bool) -> Values:
        modelled = self.modelled(rates)
        chances = np.exp((modelled.min() - modelled) / SOFTNESS)
        errors = modelled - self.measured
        ranking = (errors - errors.mean()) * RANKING_WEIGHT / np.sqrt(len(errors))
        choice = chooses * CHOICE_WEIGHT * chances @ self.losses / chances.sum()
        return np.append(ranking, [choice, TIME_WEIGHT * errors.mean()])


def fit(rows: list[Row], start: Values, is_free: list[bool], chooses: bool) -> Values:
    def residuals(steps: Values) -> Values:
        rates = start * np.exp(steps * is_free)
        return np.concatenate(
            [RATE_WEIGHT * steps, *(row.residuals(rates, chooses) for row in rows)]
        )

    result = least_squares(
        residuals, np.zeros_like(start), loss="soft_l1", f_scale=0.02, max_nfev=40
    )
    fitted: Values = start * np.exp(result.x * is_free)
    return fitted


def report(rows: list[Row], rates: Values) -> None:
    chosen = [int(row.modelled(rates).argmin()) for row in rows]
    losses = np.array([row.losses[index] for row, index in zip(rows, chosen, strict=True)])
    errors = np.concatenate([np.abs(row.modelled(rates) - row.measured) for row in rows])
    print(f"The median error of {len(errors)} times is {np.median(errors):.1%}.")
    print(
        f"Over {len(rows)} rows, the choice takes {np.exp(losses.mean()):.3f} times the best time."
    )
    for worst in losses.argsort()[::-1][:10]:
        row = rows[worst]
        configs = f"{row.configs[chosen[worst]]}, not {row.configs[row.losses.argmin()]}"
        print(f"{np.exp(losses[worst]):7.3f}  {row.name}: {configs}")
