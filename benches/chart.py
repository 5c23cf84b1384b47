"""Draws the README's chart of speed beside accuracy."""

from pathlib import Path

from matplotlib.figure import Figure

PATH = Path(__file__).parent.parent / "docs" / "speed.png"


def draw(rows):
    """``rows`` has, by classifier: its seconds to fit and to predict, and its accuracy."""
    figure = Figure((9, 3), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    colours = ["#d9480f" if name.startswith("nbfast") else "#868e96" for name in rows]
    titles = "Seconds to fit", "Seconds to predict", "Mean accuracy, %"
    for ax, title, values in zip(panels, titles, zip(*rows.values(), strict=True), strict=True):
        bars = ax.barh(list(rows), values, color=colours)
        ax.bar_label(bars, fmt="%.1f" if ax is panels[-1] else "%.3g", padding=3)
        ax.set(title=title, xticks=[], xlim=(0, 1.25 * max(values)))
        ax.spines[["top", "right", "bottom"]].set_visible(False)
        ax.tick_params(left=False)
    panels[0].invert_yaxis()
    figure.savefig(PATH, dpi=110, metadata={"Software": None})
