"""A colorblind-safe style, and the figures and diagrams that several notebooks draw."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

# Okabe and Ito's palette, and Tol's indigo and wine
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999", "#332288", "#882255"]
# Each of these has one meaning in every figure.
UNATTACKED = "#999999"
RANDOM = "#56B4E9"  # swaps with no aim
ATTACKED = "#D55E00"
REVERSED = "#009E73"  # swaps toward the true class
DEFENDER = "#0072B2"  # in the diagrams
INK = "#222222"  # whatever is none of those
AMOUNT = "Blues"  # the scale of any quantity but accuracy, which has cividis
NO_ATTACK = ("clean", "clean_accuracy", "clean_same_reviews", "unattacked", "unperturbed")


def color_of(threat: str) -> str:
    if threat.endswith("reversed"):
        return REVERSED
    return UNATTACKED if threat in NO_ATTACK else RANDOM if threat.startswith("random") else ATTACKED


def use_style() -> None:
    plt.rcParams["axes.prop_cycle"] = cycler(color=COLORS)
    plt.rcParams["axes.spines.top"] = plt.rcParams["axes.spines.right"] = False
    plt.rcParams["boxplot.medianprops.color"] = INK
    plt.rcParams["figure.constrained_layout.use"] = True
    plt.rcParams["figure.figsize"] = (7.5, 4)
    plt.rcParams["font.size"] = 9
    plt.rcParams["image.cmap"] = "cividis"
    plt.rcParams["legend.frameon"] = False
    plt.rcParams["text.parse_math"] = False  # a label may be a user's file name


def heat_map(axes: Axes, table: pd.DataFrame, column: str, title: str) -> None:
    """The mean of `column` for each target and attack domain."""
    order = list(dict.fromkeys([*table["target"], *table["attack"]]))
    grid = table.pivot_table(column, "target", "attack")
    grid = grid.loc[[name for name in order if name in grid.index], [name for name in order if name in grid]]
    image = axes.imshow(grid.to_numpy(), AMOUNT, aspect="auto")
    axes.set_xticks(range(grid.shape[1]), [name.split("_")[0] for name in grid], rotation=45, ha="right")
    axes.set_yticks(range(len(grid)), [name.split("_")[0] for name in grid.index])
    axes.set(xlabel="attack domain", ylabel="target domain", title=title)
    if len(order) > 6:
        plt.colorbar(image, ax=axes)
        return
    for (row, place), value in np.ndenumerate(grid.to_numpy()):
        if np.isfinite(value):
            color = "white" if value > np.quantile(image.get_clim(), 0.6) else "black"
            axes.text(place, row, f"{value:.2f}", ha="center", va="center", color=color, fontsize=8)


def bars(axes: Axes, table: pd.DataFrame, category: str, series: dict[str, str], label: str) -> None:
    """Bars for each category: the mean of each column in `series`, with its standard deviation over seeds."""
    by_seed = table.groupby([category, "seed"], sort=False)[list(series)].mean().groupby(category, sort=False)
    means = by_seed.mean()
    errors = by_seed.std()
    height = 0.8 / len(series)
    for number, (column, name) in enumerate(series.items()):
        places = np.arange(len(means)) + (number - (len(series) - 1) / 2) * height
        color = color_of(column)
        axes.barh(places, means[column], height, xerr=errors[column], label=name, color=color, error_kw={"lw": 1})
    axes.set_yticks(range(len(means)), means.index)
    if errors.notna().any(axis=None):
        label += "\n(lines: standard deviation over seeds)"
    axes.set(xlabel=label, ylabel=category, xlim=(0, 1), ylim=(len(means) - 0.5, -0.5))
    axes.xaxis.grid(alpha=0.3)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)


Box = tuple[float, float, str, str]  # its column, its row from the top, its text and its color


def flow_chart(boxes: Sequence[Box], arrows: Sequence[tuple[int, int, str]]) -> Figure:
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
        (2, 0, "A review, with words\nreplaced to fool\nthe substitute", ATTACKED),
        (0, 1, "The defender's domain\n(say, book reviews)", DEFENDER),
        (2, 1, "Target\nf(θ; x)", DEFENDER),
        (3, 1, "Is it wrong too?", UNATTACKED),
    ]
    figure = flow_chart(
        boxes, [(0, 1, "train"), (1, 2, "FGSM"), (3, 4, "train"), (2, 4, "only text crosses"), (4, 5, "")]
    )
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
    return flow_chart(boxes, [*steps, (3, 4, ""), (5, 4, "Algorithm 1"), (4, 6, "")])
