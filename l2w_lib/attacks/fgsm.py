"""The sign-of-gradient family, for words: random positions, a step of ε, and the nearest other word."""

from dataclasses import dataclass

import numpy as np

from l2w_lib.attacks.base import Attack, Round, Swaps, gradients


class FGSM(Attack):
    """The paper's attack (Datta, 2022), after Goodfellow et al. (2015) and Papernot et al. (2016).

    Departure: one gradient serves `stride` of the words, where the paper does not say how many.
    """

    def propose(self, now: Round) -> Swaps:
        rows, positions = now.pick(now.order)
        return self.snap(now, rows, positions, self.epsilon * np.sign(now.gradient[rows, positions]))


class RandomSwaps(Attack):
    """The control: FGSM's positions and step length, in a random direction."""

    uses_gradient = False

    def quota(self, words: np.ndarray, spent: np.ndarray) -> np.ndarray:
        return words

    def propose(self, now: Round) -> Swaps:
        rows, positions = now.pick(now.order)
        return self.snap(now, rows, positions, self.epsilon * now.random_signs(rows))


def _sign_at(now: Round, rows: np.ndarray, positions: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The sign of the gradient once the chosen words have moved by `step`."""
    shift = np.zeros((*now.ids.shape, step.shape[1]), np.float32)
    shift[rows, positions] = step
    return np.sign(gradients(now.model, now.reviews, now.labels, shift)[1][rows, positions])


class RandFGSM(Attack):
    """Tramèr et al. (2018): a random step of ε/2, then a gradient step of ε/2 from there.

    Departure: only the chosen words move, and each ends on the nearest other word.
    """

    uses_gradient = False  # not at the words themselves

    def propose(self, now: Round) -> Swaps:
        rows, positions = now.pick(now.order)
        step = self.epsilon / 2 * now.random_signs(rows)
        return self.snap(now, rows, positions, step + self.epsilon / 2 * _sign_at(now, rows, positions, step))


@dataclass(kw_only=True)
class BIM(Attack):
    """The basic iterative method (Kurakin et al., 2017): short sign steps, clipped to ±ε.

    Departure: only the chosen words move, and each ends on the nearest other word after the last step.
    """

    steps: int = 3

    def propose(self, now: Round) -> Swaps:
        rows, positions = now.pick(now.order)
        length = 1.25 * self.epsilon / self.steps
        step = length * np.sign(now.gradient[rows, positions])
        for _ in range(self.steps - 1):
            step = np.clip(step + length * _sign_at(now, rows, positions, step), -self.epsilon, self.epsilon)
        return self.snap(now, rows, positions, step)
