"""The leaderboard: static pages that need no server and no network."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
import matplotlib

from procam.benchmark.report import figures, wording
from procam.benchmark.report.advice import joining_command
from procam.benchmark.report.galleries import Gallery, gallery
from procam.benchmark.report.images import Image, Images
from procam.benchmark.report.merging import Board, Entrant
from procam.benchmark.report.ranking import HIGHER_IS_BETTER, MAX_PAIRED, METRICS, Ranking, rank
from procam.benchmark.report.summary import Summary, board_name
from procam.benchmark.results.picture_files import FULL_ERROR, Key, digest, slug
from procam.text import counted, listed

INDEX = "index.html"
_HERE = Path(__file__).parent
_STATIC = ("site.css", "no-script.css", "site.js")
_HEAT_STOPS = 9


def site_files(
    summary: Summary, charts: Mapping[str, Sequence[figures.Chart]], title: str
) -> Iterator[tuple[str, str | Path]]:
    """Each address, with its text or the file to copy. ``charts`` go by their table's name."""
    images = Images()
    shared = {"summary": summary, "title": title}
    covers = {}
    for board, tables in summary.boards.items():
        order = [*board.setups]
        for place, setup in enumerate(order):
            rankings = (rank(board, table.overall.protocol, [setup]) for table in tables)
            galleries = [gallery(ranking, images) for ranking in rankings]
            covers[board, setup] = _cover(galleries)
            around = order[place - 1], order[(place + 1) % len(order)]
            own = {"board": board, "setup": setup, "galleries": galleries, "around": around}
            yield _setup_page(board, setup), _render("setup.html", root="../", **shared, **own)
    yield INDEX, _render(INDEX, root="", charts=charts, covers=covers, **shared)

    def patterns(entrant: Entrant) -> Image | None:
        return images.find(entrant.sources, Key("patterns", method=entrant.first.method))

    yield "methods.html", _render("methods.html", root="", patterns=patterns, **shared)
    yield from images.files.items()
    yield from ((f"static/{name}", _HERE / "static" / name) for name in _STATIC)


def _render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    heat = matplotlib.colormaps["inferno"].resampled(_HEAT_STOPS)(range(_HEAT_STOPS))
    environment.globals |= {
        "words": wording,
        "METRICS": METRICS,
        "HIGHER_IS_BETTER": HIGHER_IS_BETTER,
        "COSTS": figures.COSTS,
        "MAX_PAIRED": MAX_PAIRED,
        "FULL_ERROR": FULL_ERROR,
        "HEAT": [" ".join(f"{level:.3f}" for level in channel) for channel in heat.T[:3]],
        "VERSION": version("procam"),
        "board_name": board_name,
        "counted": counted,
        "listed": listed,
        "costs_in": _costs_in,
        "setup_page": _setup_page,
        "joining_command": joining_command,
        "method_anchor": _method_anchor,
        "psnr_span": _psnr_span,
    }
    return environment


def _setup_page(board: Board, setup: str) -> str:
    return f"setups/{slug(setup)}-{digest(board_name(board), setup)}.html"


def _method_anchor(board: Board, entrant: Entrant) -> str:
    return f"{slug(entrant.name)}-{digest(board_name(board), entrant.name)}"


def _cover(galleries: list[Gallery]) -> Image | None:
    shots = (shot for one in galleries for shot in (one.surface, one.wanted) if shot)
    return next((shot.frame for shot in shots), None)


def _costs_in(ranking: Ranking) -> tuple[str, ...]:
    return tuple(name for name in figures.COSTS if any(name in s.means for s in ranking.standings))


def _psnr_span(ranking: Ranking) -> tuple[float, float]:
    """Where the scale of a table's interval bars starts, and how long it is."""
    ends = [end for standing in ranking.standings for end in standing.intervals.get("psnr", ())]
    return min(ends, default=0), max(ends, default=0) - min(ends, default=0) or 1
