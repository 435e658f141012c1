"""Add a run to the results that procam ships, with its pictures and its methods' sources.

python scripts/publish_results.py RUN_FOLDER NAME [--without-times]

It becomes benchmark/published/SUITE/NAME. Its rows replace those of the same method and seed
in the suite's other published runs, wherever the two would be on one board.
"""

import argparse
import itertools
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

from procam.benchmark.report.sources import PUBLISHED_FOLDER
from procam.benchmark.results import RESULTS, Row, read_results, write_results
from procam.benchmark.results.about import ABOUT
from procam.benchmark.results.contests import contests
from procam.benchmark.results.picture_files import PICTURES, Key, Kind, PictureFiles


def place(row: Row) -> tuple[object, ...]:
    return row.key, row.data_id, row.convention, row.run_budget


def drop_unused_pictures(folder: Path, rows: list[Row]) -> None:
    files = PictureFiles(folder)
    keys = {Key("surface", row.setup) for row in rows}
    keys |= {Key("patterns", method=row.method) for row in rows}
    for row, kind in itertools.product(rows, get_args(Kind)):
        keys |= {Key(kind, row.setup, row.protocol, method) for method in (row.method, "")}
    for path in {*folder.glob(f"{PICTURES}/*/*")} - {*map(files.path, keys)}:
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("name")
    parser.add_argument("--without-times", action="store_true", help="if the machine was shared")
    arguments = parser.parse_args()

    rows = [row for contest in contests(read_results(arguments.run / RESULTS)) for row in contest]
    if arguments.without_times:
        rows = [replace(row, fit_s=None, frame_s=None) for row in rows]
    [suite] = {row.suite.split()[0] for row in rows}
    folder = PUBLISHED_FOLDER / suite / arguments.name
    others = [*folder.parent.glob(f"*/{RESULTS}")]
    folder.mkdir(parents=True)
    write_results(rows, folder / RESULTS)
    if (arguments.run / ABOUT).exists():
        shutil.copy(arguments.run / ABOUT, folder)
    if (arguments.run / PICTURES).exists():
        shutil.copytree(arguments.run / PICTURES, folder / PICTURES)

    replaced = {*map(place, rows)}
    for path in others:
        if kept := [row for row in read_results(path) if place(row) not in replaced]:
            drop_unused_pictures(path.parent, kept)
            write_results(kept, path)
        else:
            shutil.rmtree(path.parent)
    print(f"published {len(rows)} rows in {folder}")


if __name__ == "__main__":
    main()
