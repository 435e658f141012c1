"""Test the findings of Ueda et al. (2024) on a run's scores, scene by scene.

python scripts/separation_findings.py benchmark/published/separation-small/baselines/results.csv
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


def margin(differences: pd.Series) -> str:
    """The mean, the standard deviation, the mean's 95% interval, and the scenes that agree."""
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    return (
        f"{differences.mean():+.1f} ± {differences.std():.1f} | {low:+.1f} to {high:+.1f} | "
        f"{(differences > 0).sum()} of {len(differences)}"
    )


def main(results: Path, reference: str = "truth") -> None:
    """Print a Markdown table of the differences in PSNR between pairs of methods."""
    rows = pd.read_csv(results)
    scored = rows[rows["reference"] == reference]
    psnr = scored.pivot(index=["protocol", "setup"], columns="method", values="psnr")
    print("| difference | layer | paper | here, ± SD | 95% interval | ahead in |")
    print("|---|---|---|---|---|---|")
    for (first, second), margins in FINDINGS.items():
        if first not in psnr or second not in psnr:
            continue
        for layer, paper in zip(("direct", "global"), margins, strict=True):
            differences = (psnr[first] - psnr[second]).loc[layer]
            print(f"| `{first}` − `{second}` | {layer} | {paper:+.1f} | {margin(differences)} |")


if __name__ == "__main__":
    typer.run(main)
