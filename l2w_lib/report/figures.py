"""A colorblind-safe style, and the kinds of figure that several notebooks draw."""

from collections.abc import Iterable

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes

# Okabe and Ito's palette, and Tol's indigo and wine
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999", "#332288", "#882255"]
# Each of these has one meaning in every figure.
UNATTACKED = "#999999"
RANDOM = "#56B4E9"  # swaps with no aim
ATTACKED = "#D55E00"
REVERSED = "#009E73"  # swaps toward the true class
DEFENDER = "#0072B2"  # in the diagrams
INK = "#222222"  # whatever is none of those
AMOUNT = "bone_r"  # the scale of any quantity but accuracy, which has cividis
NO_ATTACK = ("clean", "clean_accuracy", "clean_same_reviews", "unattacked", "unperturbed")
LEAST_SPAN = 0.1  # of an axis of differences, on each side of zero, so that noise does not look large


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
    image = axes.imshow(grid.to_numpy(), AMOUNT, aspect="auto", vmin=min(0, grid.min(axis=None)))
    axes.set_xticks(range(grid.shape[1]), [name.split("_")[0] for name in grid], rotation=45, ha="right")
    axes.set_yticks(range(len(grid)), [name.split("_")[0] for name in grid.index])
    axes.set(xlabel="attack domain", ylabel="target domain", title=title)
    if len(order) > 6:
        plt.colorbar(image, ax=axes)
        return
    for (row, place), value in np.ndenumerate(grid.to_numpy()):
        if np.isfinite(value):
            color = "white" if value > np.quantile(image.get_clim(), 0.45) else "black"
            axes.text(place, row, f"{value:.2f}", ha="center", va="center", color=color, fontsize=8)


def accuracy_map(axes: Axes, grid: pd.DataFrame, groups: Iterable[int]) -> None:
    """Every cell with its figure. `groups` are the numbers of rows that belong together."""
    axes.imshow(grid.to_numpy(), aspect="auto", vmin=0.2, vmax=1)
    axes.set_xticks(range(grid.shape[1]), [name.replace("_", "\n") for name in grid])
    axes.set_yticks(range(len(grid)), grid.index)
    axes.xaxis.tick_top()
    for edge in np.cumsum(list(groups))[:-1]:
        axes.axhline(edge - 0.5, color="white", linewidth=4)
    for (row, place), value in np.ndenumerate(grid.to_numpy()):
        axes.text(place, row, f"{value:.2f}", ha="center", va="center", color="black" if value > 0.62 else "white")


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
    label += "\n(lines: standard deviation over seeds)" * bool(errors.notna().any(axis=None) and "(" not in label)
    axes.set(xlabel=label, ylabel=category, xlim=(0, 1), ylim=(len(means) - 0.5, -0.5))
    axes.xaxis.grid(alpha=0.3)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)


def intervals(axes: Axes, table: pd.DataFrame, names: str, label: str) -> None:
    """A point and its interval for each row of `measured`, `low` and `high`."""
    places = np.arange(len(table))
    axes.hlines(places, table["low"], table["high"], INK)
    axes.plot(table["measured"], places, "o", color=INK)
    axes.axvline(0, color=INK, linewidth=0.5)
    axes.set_xlim(min(axes.get_xlim()[0], -LEAST_SPAN), max(axes.get_xlim()[1], LEAST_SPAN))
    axes.set_yticks(places, table[names])
    axes.set(xlabel=label, ylabel="comparison", ylim=(len(table) - 0.5, -0.5))


def label_points(axes: Axes, points: pd.DataFrame, x: str, y: str, names: str) -> None:
    """Names to the right of the axes, in the order of their points and a line apart, each joined to its own."""
    points = points.sort_values(y)
    low, high = axes.get_ylim()
    gap = 0.055  # of the axes' height
    steps = gap * np.arange(len(points))
    heights = np.maximum.accumulate((points[y].to_numpy() - low) / (high - low) - steps) + steps
    heights -= max(heights.max() - 1, 0)
    line = {"arrowstyle": "-", "color": INK, "alpha": 0.3, "linewidth": 0.5, "relpos": (0, 0.5)}
    for *point, name, height in zip(points[x], points[y], points[names], heights, strict=True):
        axes.annotate(name, tuple(point), (1.02, height), textcoords="axes fraction", va="center", arrowprops=line)
