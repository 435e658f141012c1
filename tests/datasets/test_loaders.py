import os
import pickle
import shutil
import weakref
from itertools import islice

import cv2
import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from procam import ProcamError, Rig
from procam.datasets.direct import DirectStack
from procam.datasets.generate import generate
from procam.datasets.loader import PairDataset
from procam.datasets.options import GenerateOptions
from procam.datasets.reader import Recording
from procam.datasets.stream import PairStream

LIT = np.s_[..., 10:30, 18:54]


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "loader-cache"))


@pytest.fixture(scope="module")
def operators(walls, tmp_path_factory):
    setups = {name: recording.setup for name, recording in walls.items()}
    options = GenerateOptions(train=6, validation=2, test=3, operators_only=True)
    return generate(setups, tmp_path_factory.mktemp("operators"), options, device="cpu").folder


def light(images):
    return ((images + 0.055) / 1.055).pow(2.4).where(images > 0.04045, images / 12.92)


def plain(stored):
    return torch.from_numpy(stored / np.iinfo(stored.dtype).max).permute(2, 0, 1).float()


def keys(items):
    """One for each pair, equal only if all of the pair is."""
    return [item["input"].numpy().tobytes() + item["capture"].numpy().tobytes() for item in items]


def assert_aligned(item):
    # The wall is linear, so a capture over the surface's is the input over gray.
    recovered = light(item["capture"]) / light(item["surface"]) * light(torch.tensor(128 / 255))
    assert item["seen"].all()
    # What 8-bit rounding leaves.
    assert (recovered - light(item["input"])).abs().mean() < 0.005


def test_items_are_what_plain_h5py_reads(walls):
    pairs = PairDataset(walls.folder, "test", setups=["tinted", "12-bit"], surface=True)

    assert len(pairs) == 6
    assert [(item["setup"], item["frame"]) for item in pairs][2:4] == [(0, 2), (1, 0)]
    for item in pairs:
        with h5py.File(walls[pairs.names[item["setup"]]].path) as file:
            assert torch.allclose(item["input"], plain(file["test/input"][item["frame"]]))
            assert torch.allclose(item["capture"], plain(file["test/capture"][item["frame"]]))
            assert torch.allclose(item["surface"], plain(file["reference/gray"][()]))
    assert keys([pairs[-1]]) == keys([pairs[5]])


@pytest.mark.parametrize("name", ["linear-16-bit", "float"])
def test_a_linear_camera_gives_what_a_display_encoded_one_does(walls, name):
    linear, encoded = (PairDataset(walls, setups=[each])[1] for each in (name, "12-bit"))

    assert torch.allclose(linear["capture"], encoded["capture"], atol=1 / 1024)


@pytest.mark.parametrize("choice", [{"warp": True}, {"crop_px": 12}])
def test_a_warped_capture_shows_its_input_pixel_for_pixel(walls, choice):
    pairs = PairDataset(walls, setups=["8-bit", "float"], surface=True, **choice)

    for item in pairs:
        assert item["capture"].shape == ((3, 20, 36) if "warp" in choice else (3, 12, 12))
        assert_aligned(item)


def test_crops_follow_the_seed_of_torch(walls):
    pairs = PairDataset(walls, setups=["8-bit"], crop_px=8)

    def drawn():
        with torch.random.fork_rng([]):
            torch.manual_seed(1)
            return keys(pairs[0] for _ in range(8))

    assert drawn() == drawn()
    assert len(set(drawn())) > 4


@given(
    frame=st.integers(0, 2),
    rows=st.tuples(st.integers(0, 6), st.integers(1, 9)),
    columns=st.tuples(st.integers(0, 4), st.integers(1, 9)),
    layout=st.sampled_from(
        [{}, {"chunks": (1, 7, 5, 3)}, {"chunks": (2, 3, 5, 3)}, {"compression": 4}]
    ),
    dtype=st.sampled_from(["u1", "u2", ">u2", "f4"]),
)
def test_a_window_is_read_however_the_stack_is_stored(
    tmp_path_factory, frame, rows, columns, layout, dtype
):
    frames = np.arange(3 * 7 * 5 * 3).reshape(3, 7, 5, 3).astype(dtype)
    window = tuple(slice(start, start + length) for start, length in (rows, columns))
    with h5py.File(tmp_path_factory.getbasetemp() / "stack.h5", "w") as file:
        file.attrs.update(format="procam", format_version=1)
        stored = file.create_dataset("stack", frames.shape, dtype, **layout)
        for index in 2, 0, 1:
            stored[index] = frames[index]
    with h5py.File(tmp_path_factory.getbasetemp() / "stack.h5") as file:
        stack = DirectStack.of(file["stack"])

    assert np.array_equal(stack.read(frame, window), frames[frame][window])


def test_a_file_that_changes_under_a_loader_is_not_misread(walls, tmp_path):
    folder = shutil.copytree(walls.folder, tmp_path / "data")
    pairs = PairDataset(folder, setups=["8-bit"])
    shutil.copy(folder / "setups/float.h5", folder / "setups/8-bit.h5")

    with pytest.raises(ProcamError, match=r"8-bit\.h5: changed while in use"):
        pairs[0]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts handles on Linux")  # noqa: PTH112
def test_no_file_stays_open_and_no_frame_is_pickled(walls):
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    pairs = PairDataset(walls, crop_px=8, surface=True)

    assert len(list(pairs)) == 30
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208
    assert len(pickle.dumps(pairs)) < 8000 * len(walls)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
def test_forked_workers_read_the_same_pairs(walls):
    pairs = PairDataset(walls, warp=True)
    here = keys(pairs)

    assert keys(DataLoader(pairs, None, num_workers=2, multiprocessing_context="fork")) == here


def test_a_spawned_worker_reads_the_same_pairs_and_advances_the_epoch(walls):
    pairs, stream = PairDataset(walls, warp=True), PairStream(walls, pairs=6)
    first, second = keys(stream), keys(stream)
    stream.set_epoch(0)
    # One loader for both, since a spawned worker takes seconds to start.
    both = torch.utils.data.ChainDataset([stream])
    both.datasets.append(torch.utils.data.datapipes.iter.IterableWrapper(pairs, deepcopy=False))

    spawned = keys(DataLoader(both, None, num_workers=1, multiprocessing_context="spawn"))

    assert spawned == first + keys(pairs)
    assert keys(stream) == second


def test_a_streamed_capture_is_the_rigs_of_its_input(walls, operators):
    stream = PairStream(operators, setups=["8-bit", "12-bit"], pairs=10)
    items, stored = list(stream), walls["8-bit"].inputs("train")

    assert len(items) == len(stream) == 10
    assert [item["setup"] for item in items[:2]] in ([0, 1], [1, 0])
    for item in items:
        rig = walls[stream.names[item["setup"]]].rig()
        assert torch.allclose(item["capture"], rig(item["input"][None])[0], atol=0.6 / 255)
        assert not torch.equal(item["input"], stored[item["frame"]])


def test_streamed_crops_are_aligned(operators):
    for item in PairStream(operators, setups=["8-bit", "float"], pairs=8, crop_px=16, surface=True):
        assert_aligned(item)


def test_a_held_out_split_keeps_its_colours_and_its_own_images(walls, operators):
    stored = walls["8-bit"].inputs("test")

    for item in PairStream(operators, "test", setups=["8-bit"], pairs=6):
        colours, own = (
            {*map(tuple, x.flatten(1).T.tolist())} for x in (item["input"], stored[item["frame"]])
        )
        assert colours <= own


def test_noise_is_fresh_in_every_pair(operators):
    stream = PairStream(operators, setups=["tinted"], pairs=4, visit_pairs=2)
    rig = stream._makers[0].recording.rig()
    noises = [(i["capture"] - rig(i["input"][None])[0])[LIT].flatten() for i in [*stream, *stream]]

    # Of 2,160 samples, whose correlation has a standard error near 0.03.
    assert (torch.corrcoef(torch.stack(noises)) - torch.eye(8)).abs().max() < 0.15


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
@pytest.mark.parametrize("persistent", [False, True])
def test_an_epoch_is_the_same_with_any_workers_and_never_the_last_one(operators, persistent):
    def stream():
        return PairStream(operators, pairs=21, seed=3, visit_pairs=2, crop_px=16)

    # OpenCV's threads are running at the fork.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(2)
    cv2.resize(np.zeros((2000, 2000, 3), np.uint8), (1500, 1500))
    alone, shared = stream(), stream()
    workers = {"multiprocessing_context": "fork", "persistent_workers": persistent, "timeout": 60}
    loader = DataLoader(shared, None, num_workers=2, **workers)

    epochs = [sorted(keys(each)) for each in (loader, loader, shared)]
    cv2.setNumThreads(threads)

    assert epochs == [sorted(keys(alone)) for _ in range(3)]
    assert len({key for epoch in epochs for key in epoch}) == 63


def test_ranks_get_equal_and_distinct_shares_that_reach_every_setup(operators, monkeypatch):
    shares = [list(PairStream(operators, pairs=11, rank=rank, world_size=3)) for rank in range(3)]
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")

    assert [len(share) for share in shares] == [4, 4, 4]
    assert len({key for share in shares for key in keys(share)}) == 12
    assert {item["setup"] for share in shares for item in share} == set(range(5))
    assert keys(PairStream(operators, pairs=11)) == keys(shares[2])
    assert not set(keys(PairStream(operators, pairs=11, seed=1))) & set(keys(shares[2]))


def test_a_stream_does_not_depend_on_the_rigs_batch_size(operators, monkeypatch):
    usual = list(PairStream(operators, setups=["tinted"], pairs=5, crop_px=16))
    monkeypatch.setattr(Rig, "batch_size", 2)

    for a, b in zip(
        PairStream(operators, setups=["tinted"], pairs=5, crop_px=16), usual, strict=True
    ):
        torch.testing.assert_close(a, b, atol=1.01 / 255, rtol=0)


def test_a_stream_holds_only_so_many_operators(operators, monkeypatch):
    alive, load = weakref.WeakSet(), Recording.rig

    def counted(*arguments):
        alive.add(rig := load(*arguments))
        return rig

    monkeypatch.setattr(Recording, "rig", counted)
    stream = PairStream(operators, pairs=10**9, held=2, visit_pairs=2)

    assert max(len(alive) for _ in islice(stream, 30)) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: PairDataset(data), "holds an operator and no captures"),
        (lambda data: PairStream(data, "val"), "'val' is unknown"),
        (lambda data: PairStream(data, setups=["wall"]), "has no setup 'wall'.*8-bit"),
        (lambda data: PairStream(data, crop_px=21), "give 1 to 20"),
        (lambda data: PairStream(data, pairs=0), "pairs: 0 is too few"),
        (lambda data: PairStream(data, rank=1), "give both"),
    ],
)
def test_what_cannot_be_loaded_is_refused(operators, make, message):
    with pytest.raises(ProcamError, match=message):
        make(operators)
