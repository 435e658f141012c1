"""Charts of a ranking: SVG for the site and PDF for a paper."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from procam.benchmark.report import wording
from procam.benchmark.report.ranking import Ranking, Standing
from procam.text import printable

MAX_METHODS = 24
MAX_LETTERS = 18
COSTS = {"captures": "captures", "frame_s": "time per frame", "fit_s": "time to fit"}
_WIDTH_IN, _LINE_IN, _ABOVE_IN, _BELOW_IN = 4.4, 0.17, 0.36, 0.45
_INK, _MUTED, _RULE, _ACCENT = "#1c1b19", "#66625a", "#e2ded5", "#b4480b"
_DEVICE_MARKERS = "osDph8"
_STYLE = {
    "font.size": 8.5,
    "text.parse_math": False,
    "text.color": _INK,
    "axes.edgecolor": _MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "pdf.fonttype": 42,
    "svg.hashsalt": "procam",
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Chart:
    column: str
    files: dict[str, bytes]
    """By suffix."""
    devices: list[str]
    """Those that its times were taken on."""


def charts(ranking: Ranking) -> Iterator[Chart]:
    """The means with their intervals, and PSNR against each cost that some method has."""
    scored = [s for s in ranking.standings if _has(s, "psnr")]
    for column in "psnr", *COSTS:
        if not (shown := [s for s in scored if _has(s, column)][:MAX_METHODS]):
            continue
        devices = [*dict.fromkeys(map(_device, shown))] if column.endswith("_s") else []
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = _means(shown) if column == "psnr" else _against(column, shown, devices)
            _label(figure, ranking)
            files = {suffix: _saved(figure, suffix) for suffix in _UNDATED}
        yield Chart(column, files, devices)


def _has(standing: Standing, column: str) -> bool:
    return math.isfinite(standing.means.get(column, math.nan))


def _means(standings: list[Standing]) -> Figure:
    figure, axes = _canvas(_LINE_IN * (len(standings) + 1), left=0.36, right=0.97)
    for place, standing in enumerate(standings):
        if ends := standing.intervals.get("psnr"):
            axes.plot(ends, [place] * 2, color=_colour(standing), linewidth=1.2)
        _dot(axes, standing.means["psnr"], place, standing)
    axes.set_yticks(range(len(standings)), map(_name, standings), color=_INK)
    axes.set(ylim=(len(standings) - 0.4, -0.6), xlabel="mean PSNR (dB), with its 95% interval")
    axes.grid(axis="x", color=_RULE, linewidth=0.5)
    return figure


def _against(column: str, standings: list[Standing], devices: list[str]) -> Figure:
    """Names stand in a column, in the order of their scores, so that they never collide."""
    figure, axes = _canvas(max(2.1, _LINE_IN * len(standings)), left=0.12, right=0.65)
    standings = sorted(standings, key=lambda standing: standing.means["psnr"])
    points = np.array([(standing.means[column], standing.means["psnr"]) for standing in standings])
    markers = dict(zip(devices, itertools.cycle(_DEVICE_MARKERS)))
    for standing, (cost, psnr) in zip(standings, points, strict=True):
        _dot(axes, cost, psnr, standing, markers.get(_device(standing), "o"))
    _cost_axis(axes, column, points[:, 0])
    axes.set_ylabel("mean PSNR (dB)")
    axes.margins(y=0.08)
    low, high = axes.get_ylim()
    gap = _LINE_IN / (figure.get_figheight() - _ABOVE_IN - _BELOW_IN)
    heights = _spread_out((points[:, 1] - low) / (high - low), 0.85 * gap)
    for standing, point, height in zip(standings, points, heights, strict=True):
        elbow = axes.transLimits.transform(axes.transScale.transform(point))
        axes.plot(
            [elbow[0], 1, 1.06],
            [elbow[1], elbow[1], height],
            transform=axes.transAxes,
            color="#c4bfb3",
            linewidth=0.5,
            clip_on=False,
        )
        where: dict[str, Any] = {"transform": axes.transAxes, "va": "center"}
        axes.text(
            1.075,
            height,
            f"{standing.rank or '–'} {_name(standing)}",
            color=_colour(standing),
            **where,
        )
    if len(devices) > 1:
        for device, marker in [*markers.items()][: len(_DEVICE_MARKERS)]:
            axes.plot([], [], marker, color=_MUTED, markersize=4, label=f" {_short(device, 32)}")
        axes.legend(fontsize=6, loc="lower right", framealpha=0.7)
    return figure


def _cost_axis(axes: Axes, column: str, costs: np.ndarray) -> None:
    if column == "captures":
        # Logarithmic, but with a place for the methods that take none.
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        end = 1.4 * max(costs.max(), 3)
        ticks = [0, 1, 2, 3, 5, 10, 25] if end < 50 else [0, *10 ** np.arange(math.log10(end))]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xlim(-0.3 if costs.min() < 1 else 0.7, end)
    else:
        # Times are stored rounded, and may be 0.
        decades = np.log10(np.clip([costs.min(), costs.max()], 1e-6, None))
        low, high = math.floor(decades[0] - 0.05), math.ceil(decades[1] + 0.05)
        axes.set_xscale("symlog", linthresh=10.0**low, linscale=0.2)
        axes.set_xticks(10.0 ** np.arange(low, high + 1, math.ceil((high - low) / 4)))
        axes.set_xlim(0, 10.0**high)
        shown = FuncFormatter(lambda s, _: f"{s:g} s" if s >= 1 else f"{1000 * s:g} ms")
        axes.xaxis.set_major_formatter(shown)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"{COSTS[column]} (log scale)")


def _spread_out(heights: np.ndarray, gap: float) -> np.ndarray:
    """Ascending heights in 0..1, moved to lie at least ``gap`` apart."""
    steps = gap * np.arange(len(heights))
    pushed_up = np.maximum.accumulate(heights - steps)
    pushed_down = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    return np.clip((pushed_up + pushed_down) / 2, 0, 1 - steps[-1]) + steps


def _canvas(plot_in: float, left: float, right: float) -> tuple[Figure, Axes]:
    height_in = _BELOW_IN + plot_in + _ABOVE_IN
    figure = Figure((_WIDTH_IN, height_in))
    axes = figure.add_axes((left, _BELOW_IN / height_in, right - left, plot_in / height_in))
    axes.set_axisbelow(True)
    return figure, axes


def _dot(axes: Axes, x: float, y: float, standing: Standing, marker: str = "o") -> None:
    colour = _colour(standing)
    face = colour if standing.rank else "white"
    above = 3 + 1 / (standing.rank or math.inf)
    edge = "white" if standing.rank else colour
    axes.plot(x, y, marker, mec=edge, mfc=face, mew=0.6, ms=10, zorder=above, clip_on=False)
    # The rank tells apart two points on one line.
    centred: dict[str, Any] = {"ha": "center", "va": "center_baseline", "zorder": above}
    axes.text(x, y, str(standing.rank or ""), color="white", size=6, weight="bold", **centred)


def _label(figure: Figure, ranking: Ranking) -> None:
    """A figure travels without its page."""
    board, row = ranking.board, ranking.board.first
    facts = [
        ranking.protocol,
        wording.ORIGINS[row.origin],
        "* reduced budget" * wording.is_reduced(board),
        f"{row.convention} convention",
        "against Nayar's estimate" * (row.reference == "nayar"),
        board.budget,
        row.suite,
    ]
    lines = textwrap.wrap(printable(" · ".join(filter(None, facts))), 80, max_lines=2)
    top = 1 - 0.04 / figure.get_figheight()
    figure.text(0.015, top, "\n".join(lines), fontsize=6.5, color=_MUTED, va="top")


def _saved(figure: Figure, suffix: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix, metadata=_UNDATED[suffix])
    return file.getvalue()


def _colour(standing: Standing) -> str:
    return {1: _ACCENT, None: _MUTED}.get(standing.rank, _INK)


def _device(standing: Standing) -> str:
    return standing.rows[0].device


def _name(standing: Standing) -> str:
    return _short(standing.entrant.name, MAX_LETTERS) + wording.marks(standing)


def _short(text: str, letters: int) -> str:
    half, text = letters // 2, printable(text)
    return text if len(text) <= letters else f"{text[:half]}…{text[1 - half :]}"
