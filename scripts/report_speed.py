"""The CPU time of a report as made-up results grow tenfold in setups, methods or seeds.

python scripts/report_speed.py
"""

import itertools
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from procam.benchmark.report.build import write_report
from procam.benchmark.report.sources import open_sources
from procam.benchmark.results import RESULTS, write_results

SIZES = (30, 10, 1), (300, 10, 1), (30, 100, 1), (30, 10, 10)


def main() -> None:
    model, noise = open_sources(["compensation-small"])[0].rows[0], random.Random(0)
    print("| setups | methods | seeds | rows | CPU seconds |\n|---|---|---|---|---|")
    for size in SIZES:
        rows = [
            replace(
                model,
                setup=f"setup-{setup}",
                group=f"kind-{setup % 3}",
                method=f"method-{method}",
                seed=seed,
                protocol=protocol,
                psnr=noise.gauss(20, 2),
            )
            for setup, method, seed in itertools.product(*map(range, size))
            for protocol in ("surrogate", "closed-loop")
        ]
        with tempfile.TemporaryDirectory() as folder:
            write_results(rows, Path(folder, RESULTS))
            start_s = time.process_time()
            write_report([folder], Path(folder, "site"))
            cells = *size, len(rows), f"{time.process_time() - start_s:.1f}"
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
