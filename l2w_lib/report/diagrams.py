"""Three diagrams. They are pictures on white, so that they look the same on GitHub and in any theme."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from l2w_lib.report.figures import ATTACKED, DEFENDER, INK, UNATTACKED

Box = tuple[float, float, str, str]  # its column, its row from the top, its text and its color


def _chart(boxes: Sequence[Box], arrows: Sequence[tuple[int, int, str]]) -> Figure:
    """An arrow joins two boxes, by their places in `boxes`, and has a label."""
    figure, axes = plt.subplots(figsize=(10, 2.9), facecolor="white")
    axes.set(xlim=(-0.45, 3.45), ylim=(1.4, -0.4))
    axes.axis("off")
    frames = []
    for column, row, text, color in boxes:
        style = {"boxstyle": "round,pad=0.6", "facecolor": to_rgba(color, 0.12), "edgecolor": color, "linewidth": 1.5}
        frames.append(axes.text(column, row, text, ha="center", va="center", size=10, bbox=style).get_bbox_patch())
    for start, end, label in arrows:
        (x0, y0, *_), (x1, y1, *_) = boxes[start], boxes[end]
        ends = {"patchA": frames[start], "patchB": frames[end]}
        axes.annotate("", (x1, y1), (x0, y0), arrowprops={"arrowstyle": "-|>", "color": INK, **ends})
        offset, side = ((0, 5), "center") if y0 == y1 else ((6, 3), "left")
        axes.annotate(label, ((x0 + x1) / 2, (y0 + y1) / 2), offset, textcoords="offset points", ha=side, size=8.5)
    return figure


def threat_model() -> Figure:
    boxes = [
        (0, 0, "A similar domain\n(say, DVD reviews)", ATTACKED),
        (1, 0, "Substitute\nf(θ′; x)", ATTACKED),
        (2, 0, "A review, with words\nswapped until the\nsubstitute is wrong", ATTACKED),
        (0, 1, "The defender's domain\n(say, book reviews)", DEFENDER),
        (2, 1, "Target\nf(θ; x)", DEFENDER),
        (3, 1, "Is it wrong too?", UNATTACKED),
    ]
    figure = _chart(boxes, [(0, 1, "train"), (1, 2, "FGSM"), (3, 4, "train"), (2, 4, "only text crosses"), (4, 5, "")])
    figure.axes[0].axhline(0.5, color=INK, linestyle=":", linewidth=1)
    figure.axes[0].text(-0.42, 0.46, "The attacker sees nothing below this line", size=8.5, style="italic")
    return figure


def learn2weight() -> Figure:
    boxes = [
        (0, 0, "The defender's\ntraining data X", DEFENDER),
        (1, 0, "Perturbation sets\nX₁, X₂, …", DEFENDER),
        (2, 0, "Differences\nΔθⱼ = θⱼ − θ", DEFENDER),
        (3, 0, "Meta learner m\na review of Xⱼ → Δθⱼ", DEFENDER),
        (2, 1, "Its own weights\nθ + m(x)", DEFENDER),
        (1, 1, "Any review x,\nattacked or not", UNATTACKED),
        (3, 1, "Answer\nf(θ + m(x); x)", UNATTACKED),
    ]
    steps = [(0, 1, "Algorithm 3"), (1, 2, "train θⱼ"), (2, 3, "Algorithm 2")]
    return _chart(boxes, [*steps, (3, 4, ""), (5, 4, "Algorithm 1"), (4, 6, "")])


def hardening() -> Figure:
    """The texts are an illustration, and no model's output."""
    boxes = [
        (0, 0, "A text, such as\n“a wondreful picture,\nw3ll acted”", ATTACKED),
        (1, 0, "Repair spelling\n“a wonderful picture,\nwell acted”", DEFENDER),
        (2, 0, "If you name one, a\nlanguage model looks\nfor swapped words", DEFENDER),
        (3, 0, "Your classifier\n(tuned, if that helps)", DEFENDER),
        (1, 1, "Suspicion: how much\nhad to be undone?", DEFENDER),
        (2, 1, "A flag, so that\na person looks", UNATTACKED),
        (3, 1, "An answer, always", UNATTACKED),
    ]
    return _chart(boxes, [(0, 1, ""), (1, 2, ""), (2, 3, ""), (1, 4, ""), (2, 4, ""), (4, 5, "if high"), (3, 6, "")])
