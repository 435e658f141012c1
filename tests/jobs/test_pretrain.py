import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from procam import ProcamError
from procam.baselines import resuming
from procam.baselines.compensation import crops, pretraining
from procam.baselines.compensation.crops import CropReader, RegisteredSetup, register
from procam.baselines.compensation.panet import PANet
from procam.baselines.registry import find_method, read_weights
from procam.benchmark.protocols.compensation import CompensationTask
from procam.benchmark.session import Request, run_benchmark
from procam.benchmark.suites import find_suite, suite_names
from procam.benchmark.table import format_table
from procam.datasets.content import Content
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.jobs.pretrain import Sampled, pretrain
from procam.simulator.sampler import Ranges, sample_setups

CPU = torch.device("cpu")


def registered(recording, folder):
    task, path = CompensationTask(recording, CPU), folder / "registration.h5"
    register(recording, task.mask, task.is_linear, path)
    return RegisteredSetup(recording, path)


def light(images):
    return ((images + 0.055) / 1.055).pow(2.4).where(images > 0.04045, images / 12.92)


@pytest.mark.parametrize("name", ["8-bit", "linear-16-bit", "float"])
def test_a_crop_shows_its_inputs_pixel_for_pixel(walls, tmp_path, monkeypatch, name):
    monkeypatch.setattr(crops, "MISALIGNMENT_PX", 0)
    reader = CropReader(registered(walls[name], tmp_path), "train")
    for seed in range(12):
        crop = reader.crop(16, np.random.default_rng(seed), varied=True)
        inputs, warped, seen = crop.tensors(CPU)

        # The wall is linear, so a capture over the surface's is the input over gray.
        recovered = light(warped[:-1]) / light(warped[-1:]) * light(torch.tensor(128 / 255))
        assert seen.all()
        # The mask rounds off the projection's corners. Elsewhere only 8-bit rounding is left.
        assert recovered.isnan().float().mean() < 0.05
        assert (recovered - light(inputs)).abs().nanmean() < 0.005


def test_images_of_another_size_than_the_panel_are_registered(facing_a_wall, tmp_path):
    options = GenerateOptions(train=1, validation=0, test=0, input_px=(18, 40))
    recording = generate({"wall": facing_a_wall()}, tmp_path / "data", options, device=CPU)["wall"]

    with h5py.File(registered(recording, tmp_path).registration) as file:
        positions = file["positions"][()]

    # The projection covers the columns 18 to 53 and the rows 10 to 29 of the camera.
    assert positions[20, :, 0] == pytest.approx(18.5 + 2 * np.arange(18), abs=0.05)
    assert positions[:, 9, 1] == pytest.approx(9.75 + np.arange(40) / 2, abs=0.05)


def test_what_the_camera_cannot_see_is_left_out(facing_a_wall, tmp_path):
    narrow = facing_a_wall(camera={"width_px": 18, "throw_ratio": 4})
    options = GenerateOptions(train=1, validation=0, test=0)
    recording = generate({"wall": narrow}, tmp_path / "data", options, device=CPU)["wall"]
    setup = registered(recording, tmp_path)

    with h5py.File(setup.registration) as file:
        seen = file["seen"][()]
    crop = CropReader(setup, "train").crop(16, np.random.default_rng(3), varied=False)
    predicted, true = pretraining._predict(PANet().eval(), [crop], CPU)

    # The camera holds the columns 9 to 26, and a neighbour within 1.5 pixels counts.
    assert seen[:, 9:27].all()
    assert not seen[:, :7].any()
    assert not seen[:, 29:].any()
    hidden = ~torch.from_numpy(crop.seen)
    assert hidden.any()
    assert torch.equal(predicted[..., hidden], true[..., hidden])
    assert not torch.equal(predicted, true)


def test_each_frame_of_a_batch_gets_its_own_surface(walls, tmp_path):
    batch = []
    for name in "8-bit", "tinted":
        (tmp_path / name).mkdir()
        reader = CropReader(registered(walls[name], tmp_path / name), "train")
        batch.append(reader.crop(16, np.random.default_rng(0), varied=True))
    network = PANet().eval()

    together = pretraining._predict(network, batch, CPU)[0].unflatten(0, (-1, len(batch)))

    for index, crop in enumerate(batch):
        assert torch.allclose(together[:, index], network(crop.tensors(CPU)[1]), atol=1e-4)


def test_it_learns_and_labels_its_budget(walls, tmp_path):
    untrained = pretrain(walls.folder, tmp_path / "a", steps=1, device=CPU)
    trained = pretrain(walls.folder, tmp_path / "b", steps=50, device=CPU)

    assert trained.about["validation_psnr"] > untrained.about["validation_psnr"] + 3
    assert trained.about["summary"] == "PANet pre-trained for 50 steps on 5 setups of 6 pairs"
    assert "50 pre-training steps (full 20000)" in trained.about["shortfall"]
    assert read_weights({"panet": trained.path}, [find_method("compenhr")])
    assert {path.name for path in (tmp_path / "b").iterdir()} == {"job.json", "panet.pth"}
    assert not h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET)


def test_a_stopped_job_resumes_to_the_same_weights(walls, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming.LoopState, "is_due", True)
    job = {"network": "compennest", "steps": 5, "device": CPU}
    steps = []

    def stop_at_three(label, done, total):
        if label == "training":
            steps.append(done)
            if done == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretrain(walls.folder, tmp_path / "stopped", progress=stop_at_three, **job)
    with pytest.raises(ProcamError, match="steps = 5, not 6"):
        pretrain(walls.folder, tmp_path / "stopped", **job | {"steps": 6})
    with pytest.raises(ProcamError, match="source = a dataset, not the sampler"):
        pretrain(Sampled(1), tmp_path / "stopped", **job)
    resumed = pretrain(walls.folder, tmp_path / "stopped", progress=stop_at_three, **job)
    whole = pretrain(walls.folder, tmp_path / "whole", **job)

    assert steps == [1, 2, 3, 4, 5]
    assert all(torch.equal(resumed.tensors[key], value) for key, value in whole.tensors.items())
    assert read_weights({"compennest": whole.path}, [find_method("cmpst-hr")])


def test_a_score_on_a_setup_of_the_pre_training_says_so(walls, tmp_path):
    options = GenerateOptions(train=2, validation=0, test=0, seed=5)
    data = generate({"renamed": walls["tinted"].setup}, tmp_path / "data", options, device=CPU)
    weights = {"panet": pretrain(data.folder, tmp_path / "pre", steps=1, device=CPU).path}
    methods, setups = ["compenhr", "uncompensated"], ["8-bit", "tinted"]
    request = Request(methods, steps=1, device="cpu", weights=weights, setups=setups)

    rows = run_benchmark(walls.folder, tmp_path / "out", request)

    marked = {(row.setup, row.method) for row in rows if row.notes}
    assert marked == {("tinted", "compenhr/pretrained")}
    assert "compenhr/pretrained: was pre-trained on a scored setup" in format_table(rows)


def test_other_photos_are_refused_after_the_dataset_was_deleted(tmp_path):
    sizes = {"width_px": 24, "height_px": 16}
    scene = {"surfaces": {"flat": 1}, "finishes": {"matte": 1}}
    sampled = Sampled(1, Ranges(scene=scene, projector=sizes, camera=sizes), train=2)
    (tmp_path / "photos").mkdir()
    for number, photo in enumerate(np.random.default_rng(0).integers(256, size=(3, 32, 32, 3))):
        Image.fromarray(photo.astype(np.uint8)).save(tmp_path / f"photos/{number}.png")
    pretrain(sampled, tmp_path / "pre", steps=1, device=CPU)
    shutil.rmtree(tmp_path / "pre/dataset")

    with pytest.raises(ProcamError, match="other images or textures"):
        pretrain(
            replace(sampled, images=tmp_path / "photos"), tmp_path / "pre", steps=1, device=CPU
        )


@pytest.mark.parametrize("seed", [0, 4000, 4001])
def test_no_seed_draws_the_setups_of_that_seed_elsewhere(seed):
    elsewhere = [setup for _, setup in sample_setups(Ranges(), seed, 2)]

    assert not any(setup in elsewhere for setup in Sampled(2).setups(seed).values())


def test_no_suite_is_scored_on_what_pretraining_projects():
    def sources(options, *splits):
        content = Content.plan(options.counts, options.seed, options.images).identity()
        return {source for split in splits for source in content[split]}

    projected = sources(Sampled(1).options(), "train", "validation")
    for name in suite_names():
        if (options := find_suite(name).options).counts["test"]:
            assert not projected & sources(options, "test"), name
