"""Draws hit ratios over time: a row for each way to roll, and a column for each load."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

COLOURS = ("#d55e00", "#b07d00", "#0072b2", "#008a63")


def draw(trials, path):
    ways, loads = (list(dict.fromkeys(getattr(trial, side) for trial in trials)) for side in ("way", "load"))
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    grid = figure.subplots(len(ways), len(loads), sharex=True, sharey=True, squeeze=False)
    for trial in trials:
        row = ways.index(trial.way)
        axes, (times, ratios) = grid[row][loads.index(trial.load)], zip(*_thinned(trial.curve), strict=True)
        axes.plot(times, ratios, color=COLOURS[row], linewidth=1.2)
        axes.fill_between(times, ratios, 1, color=COLOURS[row], alpha=0.2, linewidth=0)
        axes.axvline(trial.seconds, ymin=0.35, color="grey", linewidth=0.8, linestyle=":")
        note = f"{trial.way.title}\nlowest {trial.lowest:.0%}, done in {trial.seconds:.0f} s"
        axes.text(0.98, 0.06, note, transform=axes.transAxes, ha="right")
        axes.set_ylim(min(each.lowest for each in trials) - 0.05, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        if row == 0:
            axes.set_title(f"{trial.load.name.capitalize()} load: {trial.load.rate:,} reads a second")
    figure.supxlabel("Seconds since the template changed", fontsize="medium")
    figure.supylabel("Hit ratio of six memcached pods", fontsize="medium")
    with matplotlib.rc_context({"svg.hashsalt": "steadyroll"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _thinned(curve, step=10):
    """The lowest of every few points, so that the file is small and no dip is lost."""
    return [min(curve[first : first + step], key=lambda point: point[1]) for first in range(0, len(curve), step)]
