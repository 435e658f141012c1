"""Compare separators scene by scene: the findings of Ueda et al. (2024), and through-rig's gains.

python scripts/separation_findings.py benchmark/published/separation-small/*/results.csv
"""

from pathlib import Path

import pandas as pd
import typer
from scipy import stats

# The paper's margins in dB, on the direct and the global layer, from its three scenes.
FINDINGS = {
    ("learned-1", "duan"): (1.8, 0.6),
    ("learned-2", "nayar-2"): (13.8, 13.7),
    ("learned-2", "learned-1"): (2.4, 0.1),
    ("learned-3", "learned-2"): (1.0, 2.6),
}
GAINS = [(f"through-rig-{count}", f"learned-{count}") for count in (1, 2, 3)]


def margin(differences: pd.Series) -> str:
    """The mean, the standard deviation, the mean's 95% interval, and the scenes that agree."""
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    return (
        f"{differences.mean():+.1f} ± {differences.std():.1f} | {low:+.1f} to {high:+.1f} | "
        f"{(differences > 0).sum()} of {len(differences)}"
    )


def main(results: list[Path], reference: str = "truth", seed: list[int] | None = None) -> None:
    """Print Markdown tables of differences in PSNR. A scene's score is its mean over the seeds."""
    rows = pd.concat(map(pd.read_csv, results))
    scored = rows[(rows["reference"] == reference) & rows["seed"].isin(seed or rows["seed"])]
    psnr = scored.pivot_table("psnr", ["protocol", "setup"], "method")
    print("| difference | layer | paper | here, ± SD | 95% interval | ahead in |")
    print("|---|---|---|---|---|---|")
    for (first, second), margins in FINDINGS.items():
        if first not in psnr or second not in psnr:
            continue
        for layer, paper in zip(("direct", "global"), margins, strict=True):
            differences = (psnr[first] - psnr[second]).loc[layer]
            print(f"| `{first}` − `{second}` | {layer} | {paper:+.1f} | {margin(differences)} |")

    by_seed = scored.pivot_table("psnr", "seed", "method")
    print("\n| mean of both layers | difference, ± SD | 95% interval | ahead in | by seed |")
    print("|---|---|---|---|---|")
    for first, second in GAINS:
        if first in psnr and second in psnr:
            differences = (psnr[first] - psnr[second]).groupby("setup").mean()
            seeds = ", ".join(f"{db:+.1f}" for db in (by_seed[first] - by_seed[second]).dropna())
            print(f"| `{first}` − `{second}` | {margin(differences)} | {seeds} |")


if __name__ == "__main__":
    typer.run(main)
