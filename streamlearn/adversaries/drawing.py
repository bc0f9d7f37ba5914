"""Pictures of games and of shattered trees."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from streamlearn.errors import StreamlearnError
from streamlearn.hypotheses import HypothesisClass, Leaf, Node

MAX_DRAWN_DEPTH = 7
LEARNER, UPPER, LOWER, PLAIN = "#1f5fa8", "#c2571a", "#2b7a5b", "#777777"


def _name(instance: Mapping[Any, Any]) -> str:
    if instance.keys() in ({"x"}, {"sender"}):
        return " ".join(f"{feature} = {value}" for feature, value in instance.items())
    return " + ".join(map(str, instance)) + " on"


def tree_lines(hypotheses: HypothesisClass, tree: Node | Leaf) -> Iterator[str]:
    """A tree as text: instances at the forks, labels on the branches, hypotheses at the ends."""
    if isinstance(tree, Leaf):
        yield hypotheses.describe(tree.hypothesis)
        return
    yield f"{_name(tree.instance)}?"
    for subtree, branch, stem in (tree.zero, "├─0─ ", "│    "), (tree.one, "└─1─ ", "     "):
        for number, line in enumerate(tree_lines(hypotheses, subtree)):
            yield (stem if number else branch) + line


def _save(figure: Figure, path: Path) -> None:
    kinds = figure.canvas.get_supported_filetypes()
    if path.suffix.removeprefix(".").lower() not in kinds:
        raise StreamlearnError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    figure.savefig(path, dpi=130)


def draw_tree(hypotheses: HypothesisClass, path: Path) -> None:
    """Draw a shattered tree from left to right, cut to a depth that can be read."""
    dimension = hypotheses.littlestone_dimension()
    depth = min(dimension, MAX_DRAWN_DEPTH)
    figure = Figure(figsize=(4 + 1.3 * depth, 1.5 + 0.26 * 2**depth), layout="constrained")
    axes = figure.subplots()

    def draw(tree: Node | Leaf, level: int, height: float) -> None:
        if isinstance(tree, Leaf):
            text = f" {hypotheses.describe(tree.hypothesis)}"
            axes.text(level, height, text, va="center", parse_math=False)
            return
        for y, subtree in enumerate((tree.zero, tree.one)):
            below = height + (0.5 - y) * 2 ** (depth - level - 1)
            color, dashes = (UPPER, "-") if y else (LEARNER, "--")
            label = f"label {y}" if level == 0 else None
            axes.plot([level, level + 1], [height, below], dashes, color=color, label=label)
            draw(subtree, level + 1, below)
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": PLAIN}
        name = _name(tree.instance)
        axes.text(level, height, name, ha="center", va="center", bbox=box, parse_math=False)

    draw(hypotheses.shattered_tree(depth), 0, 0)
    axes.set(xlim=(-0.5, depth + 1), ylim=(-(2**depth) / 2, 2**depth / 2))
    axes.set_axis_off()
    axes.legend(loc="upper left", frameon=False)
    figure.suptitle(
        f"A shattered tree of depth {depth} (Littlestone dimension {dimension})\n"
        "The hypothesis at each leaf gives every label on its path"
    )
    _save(figure, path)


def draw_game(curves: Mapping[str, NDArray[np.float64]], title: str, path: Path) -> None:
    """Draw mistakes and regret between their bounds; `curves` has the lists of a `Game`."""
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    best = curves["best_mistakes"]
    rounds = np.arange(1, len(best) + 1)
    marker = "o" if len(rounds) <= 30 else None
    panels = figure.subplots(1, 2)
    for axes, name, base in zip(panels, ("Mistakes", "Regret"), (best, 0 * best), strict=True):
        lower, upper = curves["least_regret"] + base, curves["most_regret"] + base
        axes.plot(
            rounds,
            curves["regret"] + base,
            color=LEARNER,
            linewidth=3.5,
            alpha=0.6,
            marker=marker,
            label="learner",
        )
        promise = "upper bound" if np.isfinite(upper[-1]) else "upper bound, while it holds"
        axes.plot(rounds, upper, "--", color=UPPER, label=promise)
        axes.plot(rounds, lower, ":", color=LOWER, linewidth=2, label="lower bound")
        axes.fill_between(rounds, lower, upper, color=PLAIN, alpha=0.08, linewidth=0)
        axes.set(title=name, xlabel="round", ylim=(min(0, axes.dataLim.ymin), None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto"))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].plot(rounds, best, color=PLAIN, linewidth=1, label="best hypothesis")
    figure.legend(handles=panels[0].get_lines(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title, parse_math=False)
    _save(figure, path)
