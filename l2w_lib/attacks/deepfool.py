"""DeepFool, for words."""

from dataclasses import dataclass

import numpy as np

from l2w_lib.attacks.base import Attack, Round, Swaps


@dataclass(kw_only=True)
class DeepFool(Attack):
    """Moosavi-Dezfooli et al. (2016): the shortest step to the linearized boundary, r = |f| ∇f / ‖∇f‖².

    Departures: only the words with the largest gradient move, so the step is spread over them alone, and each ends on
    the nearest other word. With several classes the boundary is that against all the others together.
    """

    overshoot: float = 0.02

    def propose(self, now: Round) -> Swaps:
        energy = (now.gradient**2).sum(2)
        rows, positions = now.pick(energy)
        total = np.bincount(rows, energy[rows, positions], len(now.ids))
        scale = (1 + self.overshoot) * np.abs(now.margin) / np.maximum(total, 1e-12)
        return self.snap(now, rows, positions, (scale[rows, None] * now.gradient[rows, positions]).astype(np.float32))
