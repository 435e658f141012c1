from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from procam.errors import ProcamError
from procam.simulator.rig import Rig
from procam.simulator.sampler import Ranges, sample_setup
from procam.simulator.sampler.ranges import Surface
from procam.simulator.setup import Setup
from procam.simulator.tracing.settings import TraceSettings


def loaded(folder, text):
    (folder / "ranges.toml").write_text(text)
    return Ranges.load(folder / "ranges.toml")


def outline_px(setup):
    """The image's corners in the camera, were it cast on a plane where the projector aims."""
    projector = setup.projector.lens()
    distance_m = np.linalg.norm(np.subtract(setup.projector.look_at_m, projector.position_m))
    x, y = np.array([(0, 1, 1, 0), (0, 0, 1, 1)]) * [[projector.width_px], [projector.height_px]]
    return setup.camera.lens().project(
        projector.position_m + distance_m * projector.directions(x, y)
    )


def test_a_setup_depends_on_its_seed_and_index_alone():
    setups = [
        sample_setup(Ranges(), seed, index) for seed, index in [(0, 1), (1, 0), (0, 2), (0, 1)]
    ]
    assert setups[0] == setups[3]
    assert len({setup.to_toml() for setup in setups}) == 3


def test_other_camera_ranges_leave_the_scene_and_the_projector_alone():
    usual = sample_setup(Ranges(), 0, 3)
    other = sample_setup(Ranges(camera={"fill": 0.1, "bayer": 1}), 0, 3)
    assert (other.objects, other.projector) == (usual.objects, usual.projector)
    assert other.camera != usual.camera


def test_the_default_series_is_varied_and_not_the_easy_case():
    setups = [sample_setup(Ranges(), 0, index) for index in range(100)]
    outlines = np.array([outline_px(setup) for setup in setups], dtype=np.float32)
    fills = np.array([cv2.contourArea(outline) for outline in outlines]) / (320 * 240)
    assert ((outlines > 0) & (outlines < (320, 240))).all()
    assert 0.5 < np.mean(fills < 0.5) < 0.95
    assert 5 < sum(setup.rig == "coaxial" for setup in setups) < 30
    assert len({setup.objects[0].shape for setup in setups}) >= 10
    assert sum(setup.camera.exposure_percentile < 95 for setup in setups) > 30


@pytest.mark.parametrize("surface", get_args(Surface))
def test_every_surface_is_lit_and_seen(surface):
    ranges = Ranges(scene={"surfaces": {surface: 1}})
    rig = Rig.trace(sample_setup(ranges, 0, 0).rescaled(0.1), settings=TraceSettings(quality=0.05))
    white = rig(rig.projector.flat(1.0))[0].mean(dim=0).numpy()
    assert np.isfinite(white).all()
    assert rig.geometry.lit.mean() > 0.12
    assert white[rig.geometry.lit].mean() > 0.25


@settings(max_examples=60)
@given(
    index=st.integers(0, 10**6),
    projector=st.fixed_dictionaries(
        {
            "height_px": st.sampled_from([64, 144, 1024]),
            "throw_ratio": st.sampled_from([0.2, 0.5, 10]),
            "lens_shift": st.sampled_from([0, 1]),
            "angle_deg": st.sampled_from([0, 45]),
            "distortion": st.sampled_from([-0.15, 0.15]),
            "crosstalk": st.just(0.3),
        }
    ),
    camera=st.fixed_dictionaries(
        {
            "height_px": st.sampled_from([80, 1280]),
            "fill": st.sampled_from([0.05, 1]),
            "angle_deg": st.sampled_from([0, 45]),
            "distance": st.sampled_from([0.5, 3]),
            "distortion": st.sampled_from([-0.15, 0.15]),
        }
    ),
    repeats=st.sampled_from([1, 48]),
)
def test_the_ends_of_every_range_give_valid_setups(index, projector, camera, repeats):
    ranges = Ranges(coaxial=0.3, projector=projector, camera=camera, scene={"repeats": repeats})
    setup = sample_setup(ranges, 0, index)
    assert min(setup.projector.position_m[1], setup.camera.position_m[1]) > 0


def test_a_file_fixes_what_it_names(tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "wall.png")
    scene = '[scene]\nsurfaces = { cloth = 1 }\ntextures = ["wall.png"]\n'
    ranges = loaded(tmp_path, f"coaxial = 1\n{scene}[projector]\ngamma = 2\npixel_gap = [0.2, 0.3]")
    for index in range(5):
        setup = sample_setup(ranges, 0, index)
        assert (setup.rig, setup.objects[0].shape) == ("coaxial", "cloth")
        assert setup.objects[0].material.albedo.name == "wall.png"
        assert setup.projector.response.gamma == (2, 2, 2)
        assert 0.2 <= setup.projector.pixel_gap <= 0.3


def test_ranges_and_setups_survive_their_files(tmp_path):
    assert loaded(tmp_path, Ranges().to_toml()) == Ranges()
    for index in range(20):
        setup = sample_setup(Ranges(), 0, index)
        (tmp_path / "a.toml").write_text(setup.to_toml())
        assert Setup.load(tmp_path / "a.toml") == setup


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[camera]\nfil = 0.5", "camera.fil: unknown key; did you mean fill"),
        ("[camera]\nfill = [0.6, 0.2]", "camera.fill: put the lower bound first"),
        ("[projector]\nthrow_ratio = [0.1, 2]", r"projector.throw_ratio\[0\]: should be greater"),
        ("[scene]\nsurfaces = { flat = 0 }", "scene.surfaces: give at least one a weight"),
        ("[scene]\nsurfaces = { wall = 1 }", "scene.surfaces.wall: should be 'flat'"),
    ],
)
def test_bad_ranges_name_the_field(tmp_path, text, message):
    with pytest.raises(ProcamError, match=f"ranges.toml: {message}"):
        loaded(tmp_path, text)
