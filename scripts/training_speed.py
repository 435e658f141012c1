"""Time a training step against a literal version of the same maths. Run it on an idle machine.

python scripts/training_speed.py steps           seconds per step, side by side
python scripts/training_speed.py scores DATASET  the PSNR that each version trains to, by seed
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Annotated

import torch
import typer
from torch import Tensor
from torch.nn import functional

from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compenhr import CompenHR, CompenHRNet
from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.network import SCHEDULE, CompensationNet, validation_loss
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.training import Training, seeded_weights, train
from procam.benchmark.protocols.compensation import CompensationTask
from procam.compute import has_bfloat16, reusing_memory, torch_device
from procam.datasets.reader import Dataset

Loss = Callable[[CompensationNet, Tensor, Tensor, Tensor], Tensor]
NETWORKS = {"CompenHR": CompenHRNet, "CmpSt": CmpStNet}

app = typer.Typer(no_args_is_help=True, add_completion=False, help=__doc__.splitlines()[0])


def literal_grid(network: CompensationNet, images: Tensor) -> Tensor:
    """The spline's basis and the camera-sized affine grid built anew, and refined per image."""
    warp, (height, width) = network.halves()[0], network.output_size
    axes = (torch.linspace(0, 1, side, device=images.device) for side in (width, height))
    pixels = torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1)
    distance = torch.linalg.vector_norm(pixels[:, :, None] - warp.ctrl_pts, dim=-1)
    free, (offset, by_x, by_y) = warp.theta[0].split([len(warp.ctrl_pts) - 1, 3])
    weights = torch.cat([-free.sum(0, keepdim=True), free])
    bend = (distance**2 * torch.log(distance + 1e-6)) @ weights
    spline = 2 * (pixels + offset + by_x * pixels[..., :1] + by_y * pixels[..., 1:] + bend) - 1
    affine = functional.affine_grid(warp.affine_mat, [1, *images.shape[1:]], align_corners=False)
    coarse = functional.grid_sample(affine.movedim(3, 1), spline[None], align_corners=False)
    coarse = coarse.repeat(len(images), 1, 1, 1)
    return (coarse + warp.grid_refine_net(coarse)).clamp(-1, 1).movedim(1, 3)


def literal_ssim(a: Tensor, b: Tensor) -> Tensor:
    taps = torch.softmax(-0.5 * (torch.arange(-5.0, 6.0, device=a.device) / 1.5) ** 2, dim=0)
    window = torch.outer(taps, taps).repeat(3, 1, 1, 1)
    a, b = (functional.pad(x, (5,) * 4, mode="replicate") for x in (a, b))
    mean_a, mean_b, aa, bb, ab = (
        functional.conv2d(x, window, groups=3) for x in (a, b, a * a, b * b, a * b)
    )
    luminance = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    spread = aa - mean_a**2 + bb - mean_b**2
    return (luminance * (2 * (ab - mean_a * mean_b) + 0.03**2) / (spread + 0.03**2)).mean()


def literal(network: CompensationNet, inputs: Tensor, captures: Tensor, surface: Tensor) -> Tensor:
    """It borrows the product's layers, and so has their channels-last order for free."""
    photometric = network.halves()[1]
    features = (
        photometric.encode(functional.grid_sample(x, literal_grid(network, x), align_corners=False))
        for x in (captures, surface.expand_as(captures))
    )
    predicted = photometric.decode(*features)
    error = predicted - inputs
    return error.abs().mean() + error.square().mean() + 1 - literal_ssim(predicted, inputs)


def ours(fast: bool) -> Loss:
    return lambda network, inputs, captures, surface: compensation_loss(
        network(captures, surface, fast), inputs
    )


@app.command()
def steps(
    side: Annotated[int, typer.Option(min=16, help="Of an input; a multiple of 16.")] = 256,
    rounds: Annotated[int, typer.Option(min=1, help="Timed steps of each version.")] = 9,
    device: str | None = None,
) -> None:
    """Medians of whole steps, taken in turn. The camera has the paper's proportions."""
    place, camera = torch_device(device), (side * 1080 // 1024, side * 1920 // 1024)
    versions = {"literal": literal, "float32": ours(False)}
    if has_bfloat16(place):
        versions["bfloat16"] = ours(True)
    print("| network | version | s per step | against literal | first loss |\n" + "|---" * 5 + "|")
    for name, build in NETWORKS.items():
        with seeded_weights(0):
            shapes = (4, 3, side, side), (4, 3, *camera), (1, 3, *camera)
            batch = [torch.rand(shape).to(place) for shape in shapes]
            affine = torch.tensor([[[0.6, 0, 0], [0, 0.8, 0]]])
            network = build(affine, camera, (side, side)).to(place)
        # A rate of 0 does a step's work, and gives every version the same weights.
        optimiser = torch.optim.Adam(network.parameters(), 0.0, fused=True)
        times_s: dict[str, list[float]] = {version: [] for version in versions}
        losses = {}
        with reusing_memory():
            for version in [*versions] * (rounds + 1):
                started_s = time.perf_counter()
                loss = versions[version](network, *batch)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses[version] = loss.item()
                times_s[version].append(time.perf_counter() - started_s)
        step_s = {version: median(found[1:]) for version, found in times_s.items()}
        for version, found_s in step_s.items():
            ratio = step_s["literal"] / found_s
            print(f"| {name} | {version} | {found_s:.3f} | {ratio:.1f}× | {losses[version]:.5f} |")


class LiteralCompenHR(CompenHR):
    def fit(self, data: CompensationData) -> None:
        with seeded_weights(data.training.seed):
            network = CompenHRNet(bounding_affine(data.mask), data.mask.shape, data.input_size)
        train(
            network.to(data.training.device),
            lambda indices: literal(network, *data.train[indices], data.surface),
            len(data.train),
            lambda: validation_loss(network, data),
            SCHEDULE,
            data.training,
        )
        self._predict = network.predictor(data.surface)


@app.command()
def scores(
    dataset: Path,
    steps: Annotated[int, typer.Option(min=1)] = 1000,
    seeds: Annotated[int, typer.Option(min=2)] = 3,
    device: str | None = None,
) -> None:
    """Train CompenHR both ways on the dataset's first setup, and score the surrogate protocol."""
    place = torch_device(device)
    task = CompensationTask(next(iter(Dataset.open(dataset).values())), place)
    for version, build in {"literal": LiteralCompenHR, "product": CompenHR}.items():
        found_db = []
        for seed in range(seeds):
            method = build()
            method.fit(task.data(Training(steps, seed, place)))
            found_db.append(task.surrogate(method).psnr)
        each = ", ".join(f"{psnr:.2f}" for psnr in found_db)
        print(f"{version}: {fmean(found_db):.2f} ± {stdev(found_db):.2f} dB ({each})", flush=True)


if __name__ == "__main__":
    app()
