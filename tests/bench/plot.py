"""The drain's results as a picture."""
from pathlib import Path

from matplotlib.figure import Figure

from bench.contenders import LIMIT, RELAY
from bench.figures import Results

PANELS = (
    ("Events a second", "events_per_s", "{:,.0f}"),
    ("CPU per event, relay and database (µs)", "cpu_us", "{:.1f}"),
    ("Peak memory (MB)", "peak_mb", "{:.0f}"),
)


def plot_drain(results: Results, path: Path) -> None:
    """A bar is the median of the repeats, and its whisker their range."""
    names = sorted(results, key=lambda name: results[name].median("events_per_s"))
    labels = ["the broker's limit" if name == LIMIT else name for name in names]
    colours = ["#1f6feb" if name == RELAY else "#afb8c1" for name in names]
    picture = Figure(figsize=(11, 2.6), layout="constrained")
    for axes, (title, figure, style) in zip(picture.subplots(1, len(PANELS), sharey=True), PANELS):
        medians = [results[name].median(figure) for name in names]
        whiskers = [[abs(end(results[name].values(figure)) - median) for name, median in zip(names, medians)]
                    for end in (min, max)]
        bars = axes.barh(labels, medians, xerr=whiskers, color=colours, error_kw={"elinewidth": 1})
        axes.bar_label(bars, [style.format(median) for median in medians], padding=4)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xticks([])
        axes.margins(x=0.2)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    picture.savefig(path, dpi=110)
