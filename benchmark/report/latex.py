"""The tables for a paper. They need booktabs, and no other package or font."""

import string
import unicodedata
from collections.abc import Iterable, Iterator

from procam.benchmark.report import wording
from procam.benchmark.report.ranking import HIGHER_IS_BETTER, METRICS, Ranking
from procam.benchmark.report.summary import Table
from procam.text import printable

_SYMBOLS = {
    **{symbol: f"\\{symbol}" for symbol in "&%#_{}"},
    # Braced, since TeX joins these into ligatures or takes them for a line break's options.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*-`'"},
    **{symbol: f"${symbol}$" for symbol in "<>|"},
    "\\": r"$\backslash$",
    "$": r"$\mathdollar$",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    '"': r"\texttt{\char34}",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"$^\mathsection$",
    "¶": r"$^\mathparagraph$",
    "‖": r"$^\|$",
    "Δ": r"$\Delta$",
    "×": r"$\times$",
    "°": r"$^\circ$",
    "²": "$^2$",
    "µ": r"$\mu$",
    "–": "{--}",
    "—": "{---}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def document(tables: Iterable[Table]) -> str:
    """All the tables in a file that compiles by itself."""
    head = "\\documentclass{article}\n\\usepackage{booktabs}\n\\begin{document}\n"
    return head + "\\clearpage\n".join(map(fragment, tables)) + "\\end{document}\n"


def fragment(table: Table) -> str:
    """One float, for ``\\input``."""
    ranking = table.overall
    notes = [wording.verdict(ranking), *wording.legend([ranking])]
    notes.append(wording.CAVEATS.get(ranking.board.first.origin, ""))
    lines = [
        r"\begin{table}",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escaped(wording.caption(ranking))} The best ranked score is in bold.}}",
        rf"\label{{tab:{table.name}}}",
        r"\smallskip",
        *_tabular(ranking),
        r"\par\smallskip\raggedright\footnotesize",
        *(rf"{escaped(note)}\par" for note in notes if note),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(ranking: Ranking) -> Iterator[str]:
    psnr, *others = (
        rf"{escaped(heading)}\,$\{'up' if name in HIGHER_IS_BETTER else 'down'}arrow$"
        for name, heading in wording.HEADINGS.items()
    )
    yield r"\begin{tabular}{lrrcrrr}"
    yield r"\toprule"
    yield _line(["Method", "Captures", psnr, r"95\% interval", *others])
    yield r"\midrule"
    for place, standing in enumerate(ranking.standings):
        if place and not standing.rank and ranking.standings[place - 1].rank:
            yield r"\midrule"
        scores = ((wording.number(standing, name), name in standing.best_in) for name in METRICS)
        psnr, *others = (rf"\textbf{{{text}}}" if is_best else text for text, is_best in scores)
        name, captures = wording.marked_name(standing), wording.number(standing, "captures")
        yield _line([escaped(name), captures, psnr, wording.interval(standing, "--"), *others])
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def escaped(text: str) -> str:
    """ASCII that sets this text. A letter that pdfTeX's fonts lack shows its code point."""
    set_ = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    # A lone hyphen needs no braces, and most names have one.
    return set_ if "--" in text else set_.replace("{-}", "-")


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0] in string.ascii_letters and (accent := _ACCENTS.get(parts[1:])):
        return f"\\{accent}{{{parts[0]}}}"
    return f"{{[U+{ord(character):04X}]}}"
