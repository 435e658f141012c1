from collections import Counter
from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from procam import ProcamError
from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compennest import CompenNeSt, self_initialise
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.rlfn import RLFN, Enlarger, train_enlarger
from procam.baselines.compensation.warpingnet import WarpingNet
from procam.baselines.registry import find_method
from procam.baselines.shared import Shared
from procam.baselines.training import Training, seeded_weights
from procam.datasets.registration import warp

AFFINE = torch.tensor([[[0.7, 0.05, 0.1], [-0.04, 0.8, -0.05]]])
LOW_RESOLUTION = "cmpst-lr", "cmpst-bi", "cmpst-sr"


class Pairs:
    """Images, and what a camera sees of them on a tinted wall inside a border of 8 pixels."""

    def __init__(self, inputs, tint=0.6):
        self.inputs, self.tint = inputs, tint

    def __len__(self):
        return len(self.inputs)

    def __getitem__(self, indices):
        inputs = self.inputs[indices]
        return inputs, functional.pad(0.1 + inputs * self.tint, (8,) * 4)


class Trainings(Counter):
    """A progress callback that counts the finished trainings by name."""

    def __call__(self, label, done, total):
        self[label] += done == total


def blocks(count, size, seed=0):
    colours = torch.rand(count, 3, 5, 5, generator=torch.Generator().manual_seed(seed))
    return functional.interpolate(colours, size)


def wall(size, training, tint=0.6, content=0):
    surface = Pairs(torch.full((1, 3, *size), 0.3), tint)[:][1]
    train, validation = Pairs(blocks(4, size, content), tint), Pairs(blocks(1, size, 9), tint)
    return CompensationData(train, validation, surface, surface[0, 0] > 0, size, training)


def fitted(name, data):
    method = find_method(name).build()
    method.fit(data)
    return method


def same_weights(a, b):
    return all(map(torch.equal, a.parameters(), b.parameters()))


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_the_networks_have_the_official_numbers_of_parameters():
    network = CmpStNet(AFFINE, (16, 16), (16, 16))

    assert (count(network.warping_net), count(network)) == (27_668, 833_227)
    assert count(RLFN()) == count(Enlarger()) == 543_740


def test_it_reproduces_the_authors_outputs(reference, with_reference_weights):
    captures, surface = reference["capture"], reference["surface"]
    network = with_reference_weights(CmpStNet(AFFINE, (72, 96), (64, 64)))

    # float32 rounding of the grid, times the slope of a noise image.
    close = {"atol": 1e-4, "rtol": 0}
    warped = warp(captures, network.warping_net())
    torch.testing.assert_close(warped, reference["cmpst_warped"], **close)
    for output in network(captures, surface), network.predictor(surface)(captures):
        torch.testing.assert_close(output, reference["cmpst_output"], **close)


def test_with_aligned_corners_the_closed_form_equals_sampling_an_affine_grid():
    axis = torch.linspace(-1.5, 1.5, 53)
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1)
    grid = functional.affine_grid(AFFINE, [1, 2, 6, 9], align_corners=True).permute(0, 3, 1, 2)
    sampled = functional.grid_sample(grid, points[None], align_corners=True)[0].permute(1, 2, 0)

    found = WarpingNet(AFFINE, (6, 9), (16, 16), align_corners=True)._affine_of(points)

    torch.testing.assert_close(found, sampled)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *((name, (1, 1)) for name in ("cmpst-hr", "cmpst-lr", "cmpst-bi")),
        *((name, (13, 22)) for name in ("cmpst-hr", "cmpst-lr", "cmpst-bi")),
        ("cmpst-sr", (60, 63)),
    ],
)
def test_sides_need_not_divide_by_4(name, size):
    data = wall(size, Training(steps=1))

    output = fitted(name, data).compensate(data.train[:2][1])

    assert output.shape == (2, 3, *size)
    assert 0 <= output.min() <= output.max() <= 1


def test_a_size_too_small_for_rlfn_is_named_before_any_training():
    done = Trainings()

    with pytest.raises(ProcamError, match=r"RLFN cannot make 80×59 .* at least 60×60"):
        fitted("cmpst-sr", wall((59, 80), Training(steps=1, progress=done)))
    assert not done


@pytest.mark.parametrize("name", ["cmpst-hr", *LOW_RESOLUTION])
def test_a_dataset_without_pairs_is_named(name):
    with pytest.raises(ProcamError, match="no training pairs"):
        fitted(name, replace(wall((60, 60), Training(steps=1)), train=[]))


def test_the_low_resolution_rows_share_one_model_which_is_the_one_each_would_train():
    done = Trainings()
    data = wall((60, 60), Training(steps=2, progress=done))

    methods = [fitted(name, data) for name in LOW_RESOLUTION]

    assert done == {"self-initialisation": 1, "training": 1, "RLFN": 1}
    alone = fitted("cmpst-sr", wall((60, 60), Training(steps=2)))
    assert all(same_weights(method.network, alone.network) for method in methods)
    assert [method.network.output_size for method in methods] == [(60, 60), (15, 15), (15, 15)]
    assert methods[0].fit_s == methods[1].fit_s == methods[2].fit_s > 0


def test_setups_share_only_what_depends_on_their_inputs_alone():
    done = Trainings()
    training = Training(steps=1, progress=done)

    fitted("cmpst-sr", wall((60, 60), training))
    fitted("cmpst-sr", wall((60, 60), training, tint=0.5))
    fitted("cmpst-sr", wall((60, 60), replace(training, seed=1)))
    assert done == {"self-initialisation": 1, "training": 3, "RLFN": 1}

    fitted("cmpst-sr", wall((60, 60), training, content=1))
    fitted("cmpst-sr", wall((60, 60), replace(training, steps=2)))
    assert done == {"self-initialisation": 3, "training": 5, "RLFN": 3}


def test_the_cache_saves_later_runs_the_work_and_changes_no_weight(tmp_path):
    def run(folder=tmp_path, seed=0):
        done = Trainings()
        training = Training(steps=2, progress=done, shared=Shared(seed, folder=folder))
        return fitted("cmpst-bi", wall((16, 16), training)).network, done["self-initialisation"]

    first, again = run(), run()
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    damaged, repaired, unwritable = run(), run(), run(folder=file / "below a file")

    runs = first, again, damaged, repaired, unwritable
    assert [trainings for _, trainings in runs] == [1, 0, 1, 0, 1]
    assert all(same_weights(network, first[0]) for network, _ in runs)
    assert run(seed=1)[1] == 1


def test_self_initialisation_teaches_the_identity():
    with seeded_weights(0):
        network = CompenNeSt()
    unseen = blocks(8, (8, 8), seed=1)

    self_initialise(network, blocks(48, (8, 8)), Training(steps=100))

    copies = network.decode(network.encode(unseen), network.encode(unseen[:1] * 0))
    # The best constant is off by 0.25, and the untrained network by more.
    assert (copies - unseen).abs().mean() < 0.2


def test_the_enlarger_starts_as_bicubic_and_learns_to_beat_it():
    with seeded_weights(0):
        enlarger = Enlarger()
    sharp = blocks(4, (60, 80), seed=1)
    small = functional.interpolate(sharp, scale_factor=0.25, mode="bicubic", antialias=True)
    bicubic = functional.interpolate(small, scale_factor=4, mode="bicubic")

    torch.testing.assert_close(enlarger(small), bicubic)
    train_enlarger(enlarger, Pairs(blocks(16, (60, 60))), Training(steps=30))
    assert (enlarger(small) - sharp).abs().mean() < (bicubic - sharp).abs().mean()


@pytest.mark.parametrize(
    ("name", "steps", "shortfalls"),
    [
        ("compenhr", 10, []),
        ("cmpst-hr", None, [""]),
        ("cmpst-bi", 4000, [""]),
        ("cmpst-lr", 10, ["10 self-initialisation steps (paper 2000)"]),
        ("cmpst-sr", 2000, ["", "2000 RLFN steps (paper: trained on DIV2K)"]),
    ],
)
def test_stages_that_fall_short_of_the_papers_say_so(name, steps, shortfalls):
    assert [stage.shortfall for stage in find_method(name).stages(steps, {})] == shortfalls
