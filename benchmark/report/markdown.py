"""The tables as Markdown."""

import re
from collections.abc import Iterable, Iterator

from procam.benchmark.report import wording
from procam.benchmark.report.ranking import METRICS, Ranking
from procam.benchmark.report.summary import Summary
from procam.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#]|^[-+=]|(?<=\d)[.)](?= )")


def markdown(summary: Summary) -> str:
    return "\n\n".join(_blocks(summary)) + "\n"


def _blocks(summary: Summary) -> Iterator[str]:
    yield "# Results"
    yield escaped(wording.METHOD_OF_STATISTICS)
    for board, tables in summary.boards.items():
        yield f"## {escaped(wording.title(board))}"
        yield from filter(None, [wording.CAVEATS.get(board.first.origin)])
        for notice in summary.notices:
            if notice.board is board:
                yield escaped(f"{notice.text} {notice.command}".strip())
        for table in tables:
            yield f"### {escaped(table.overall.protocol)}"
            yield escaped(wording.caption(table.overall))
            yield "\n".join(_table(table.overall))
            notes = [wording.verdict(table.overall), *wording.legend([table.overall])]
            yield from filter(None, ["\n".join(f"- {escaped(note)}" for note in notes if note)])


def _table(ranking: Ranking) -> Iterator[str]:
    psnr, *others = wording.HEADINGS.values()
    yield _line(["rank", "method", f"{psnr} (dB)", *others, "95% interval of PSNR", "captures"])
    yield _line(["--:", ":--", *["--:"] * (len(METRICS) + 2)])
    for standing in ranking.standings:
        scores = ((wording.number(standing, name), name in standing.best_in) for name in METRICS)
        cells = [str(standing.rank or "-"), escaped(wording.marked_name(standing))]
        cells += [f"**{text}**" if is_best else text for text, is_best in scores]
        yield _line([*cells, wording.interval(standing), wording.number(standing, "captures")])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip())
