"""SSIM and ΔE against scikit-image, on the same float32 arrays."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
import skimage.data
import torch
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity

from procam import metrics
from speed.measuring import Figures, isolated, median_s
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, size, table, times

Calls = dict[str, list[Callable[[], float]]]
"""For each metric, the ways to compute it. The fastest counts."""
BUDGET_S = 0.7


def cases(options: Options) -> Cases:
    def measure(side_px: int) -> Figures:
        sides = {"ours": _ours, "peer": _scikit_image}
        return {side: isolated(options, _time, calls, side_px) for side, calls in sides.items()}

    sides_px = options.side_px, options.large_px
    return {f"metrics-{side_px}": partial(measure, side_px) for side_px in sides_px}


def _ours(a: np.ndarray, b: np.ndarray, device: str) -> Calls:
    pair = (a, b) if device == "cpu" else [torch.tensor(x).movedim(2, 0).to(device) for x in (a, b)]
    return {"SSIM": [partial(metrics.ssim, *pair)], "ΔE": [partial(metrics.delta_e, *pair)]}


def _scikit_image(a: np.ndarray, b: np.ndarray, device: str) -> Calls:
    ssim = partial(
        structural_similarity, data_range=1, gaussian_weights=True, use_sample_covariance=False
    )
    planes = (np.ascontiguousarray(np.moveaxis(x, 2, 0)) for x in (a, b))
    return {
        "SSIM": [partial(ssim, a, b, channel_axis=2), partial(ssim, *planes, channel_axis=0)],
        "ΔE": [lambda: deltaE_ciede2000(rgb2lab(a), rgb2lab(b)).mean()],
    }


def _time(options: Options, calls: Callable[..., Calls], side_px: int) -> Figures:
    a = cv2.resize(skimage.data.astronaut(), (side_px, side_px)).astype(np.float32) / 255
    noise = np.random.default_rng(options.seed).standard_normal(a.shape, np.float32)
    b = (cv2.GaussianBlur(a, (5, 5), 0) + 0.02 * noise).clip(0, 1)
    return {
        name: {
            "value": float(ways[0]()),
            "seconds": min(median_s(options, way, BUDGET_S) for way in ways),
        }
        for name, ways in calls(a, b, options.device).items()
    }


def report(options: Options, found: Found) -> str:
    return table(row for case, figures in found.items() for row in _rows(case, **figures))


def _rows(case: str, ours: Figures, peer: Figures) -> Iterator[Row]:
    side_px = case.split("-")[1]
    for name in "SSIM", "ΔE":
        yield {
            "metric": name,
            "size": f"{side_px}×{side_px}",
            "time": duration(ours[name]["seconds"]),
            "peak memory": size(ours["peak_bytes"]),
            "scikit-image": duration(peer[name]["seconds"]),
            "its peak": size(peer["peak_bytes"]),
            "ratio": f"**{times(peer[name]['seconds'] / ours[name]['seconds'])}**",
            "difference": f"{abs(ours[name]['value'] - peer[name]['value']):.0e}",
        }


SECTION = Section("Metrics", cases, report)
