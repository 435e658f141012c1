"""What a report is made from: run folders, results files, and the results that procam ships."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path

from procam.benchmark.results import RESULTS, Row, read_results
from procam.benchmark.results.about import About, read_about
from procam.benchmark.results.row import PROTOCOLS
from procam.errors import ProcamError

PUBLISHED = "published"
PUBLISHED_FOLDER = Path(__file__).parent.with_name(PUBLISHED)
"""It holds a run folder at each ``SUITE/RUN``."""


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    rows: Sequence[Row]
    about: Mapping[str, About] = field(default_factory=dict)
    folder: Path | None = None
    """The run folder, where its pictures may be."""
    is_published: bool = False


def published_suites() -> list[str]:
    return sorted({path.parent.parent.name for path in PUBLISHED_FOLDER.glob(f"*/*/{RESULTS}")})


def open_sources(names: Iterable[str | PathLike[str]]) -> list[Source]:
    """Each file is read once, however often it is named, and is called after its folder."""
    paths = {path.resolve(): path for name in names for path in _files(fspath(name))}
    sources = {path: _read(path_as_named) for path, path_as_named in paths.items()}
    uses = Counter(source.name for source in sources.values())
    return [
        replace(source, name=f"{(source.folder or path).parent.name}/{source.name}")
        if uses[source.name] > 1
        else source
        for path, source in sources.items()
    ]


def _files(name: str) -> Iterator[Path]:
    path, suites = Path(name), published_suites()
    if path.is_file() or (path / RESULTS).is_file():
        yield path / RESULTS if path.is_dir() else path
    elif name == PUBLISHED or (suite := name.removeprefix(f"{PUBLISHED}:")) in suites:
        within = "*" if name == PUBLISHED else suite
        yield from sorted(PUBLISHED_FOLDER.glob(f"{within}/*/{RESULTS}"))
    else:
        fault = f"holds no {RESULTS}" if path.is_dir() else "no such file or folder"
        raise ProcamError(
            f"{name}: {fault}; name the --out of a `procam bench`, its {RESULTS}, "
            f"or published results: {', '.join(suites)}"
        )


def _read(path: Path) -> Source:
    if not (rows := read_results(path)):
        raise ProcamError(f"{path}: has no rows; let `procam bench` finish a method first")
    for task, protocol in dict.fromkeys((row.task, row.protocol) for row in rows):
        if protocol not in PROTOCOLS.get(task, ()):
            raise ProcamError(
                f"{path}: task and protocol: {task!r} with {protocol!r} is unknown; "
                f"name a {RESULTS} as `procam bench` wrote it"
            )
    if path.name != RESULTS:
        # What lies beside a renamed file may be anyone's.
        return Source(path.stem, rows)
    folder = path.parent.resolve()
    is_published = folder.is_relative_to(PUBLISHED_FOLDER.resolve())
    name = f"{PUBLISHED} {folder.parent.name}/{folder.name}" if is_published else folder.name
    return Source(name, rows, read_about(path.parent), folder, is_published)
