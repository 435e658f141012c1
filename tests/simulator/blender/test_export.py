import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from procam.cli import app
from procam.errors import ProcamError
from procam.simulator.blender.cycles import CyclesRenderer
from procam.simulator.blender.export import save_blend
from procam.simulator.mitsuba.frames import MitsubaRenderer
from procam.simulator.presets import load_preset
from procam.simulator.projector import ProjectorModel
from procam.simulator.scene.build import build_scene
from procam.simulator.setup import Setup

RENDER = """
    import numpy as np, os
    bpy.ops.wm.open_mainfile(filepath=os.path.abspath("rig.blend"), use_scripts=False)
    assert all(image.packed_file for image in bpy.data.images) and not bpy.data.texts
    render = bpy.context.scene.render
    render.filepath, render.image_settings.file_format = os.path.abspath("f.exr"), "OPEN_EXR"
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(render.filepath)
    np.save("frame.npy", np.reshape(image.pixels, (-1, image.size[0], 4))[::-1, :, :3])
"""


def test_a_file_is_never_overwritten(tmp_path):
    (tmp_path / "rig.blend").write_text("mine")
    with pytest.raises(ProcamError, match="already exists"):
        save_blend(load_preset("flat"), tmp_path / "rig.blend")
    with pytest.raises(ProcamError, match=r"end in \.blend"):
        save_blend(load_preset("flat"), tmp_path / "rig.toml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.blender
def test_blender_itself_renders_the_saved_projector_as_mitsuba_does(tmp_path, in_blender):
    setup = load_preset("corner").rescaled(1 / 16)
    setup = setup.model_copy(update={"camera": setup.camera.model_copy(update={"distortion": ()})})
    (tmp_path / "rig.toml").write_text(setup.to_toml())
    photo = np.random.default_rng(0).integers(256, size=(6, 5, 3), dtype=np.uint8)
    Image.fromarray(photo).save(tmp_path / "photo.png")
    names = [str(tmp_path / name) for name in ("rig.toml", "rig.blend", "photo.png")]
    result = CliRunner().invoke(
        app, ["export", "blend", names[0], "--out", names[1], "--image", names[2]]
    )
    assert result.exit_code == 0, result.output
    in_blender(RENDER, tmp_path)

    emitted = ProjectorModel(setup.projector)(torch.from_numpy(photo).permute(2, 0, 1)[None])
    wanted = MitsubaRenderer(setup, 1024, 0).radiance(emitted)[0].permute(1, 2, 0).numpy()
    error = np.load(tmp_path / "frame.npy") - wanted
    # The noise of the file's 256 samples is under 1% of the peak; a mirrored image errs by 10%.
    assert np.sqrt(np.mean(error**2)) < 0.015 * wanted.max()
    assert abs(error.mean()) < 0.01 * wanted.mean()


@pytest.mark.blender
@pytest.mark.parametrize(("preset", "rig"), [("translucent", "side-by-side"), ("metal", "coaxial")])
def test_a_saved_setup_loads_as_it_was(tmp_path, recwarn, preset, rig):
    tables = load_preset(preset).rescaled(1 / 16).model_dump()
    tables["ambient"]["lamps"] = [{"position_m": (0.2, 0.5, 0.4), "brightness": (0.03, 0.02, 0)}]
    if rig == "coaxial":
        del tables["camera"]["position_m"], tables["camera"]["look_at_m"]
    before = Setup.model_validate(tables | {"rig": rig})
    with pytest.warns(UserWarning, match="shows no distortion"):
        save_blend(before, tmp_path / "new folder" / "rig.BLEND")
    after = Setup.load(tmp_path / "new folder" / "rig.BLEND")

    assert after.rig == rig
    assert not [warning for warning in recwarn if "approximates" in str(warning.message)]
    for old, new in [(before.camera, after.camera), (before.projector, after.projector)]:
        # Blender keeps numbers in float32.
        for name, value in vars(old.lens()).items():
            np.testing.assert_allclose(getattr(new.lens(), name), value, rtol=1e-5, atol=1e-6)
        assert (new.response, new.vignetting) == (old.response, old.vignetting)
    for old, new in zip(build_scene(before), build_scene(after), strict=True):
        for name in ("diffuse_weight", "gloss_weight", "transmission_weight"):
            assert getattr(new.material, name) == pytest.approx(
                getattr(old.material, name), abs=1e-6
            )

    emitted = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    with CyclesRenderer(before, 256, 0) as first, CyclesRenderer(after, 256, 0) as second:
        old, new = first.layers(emitted), second.layers(emitted)
    # With one seed, only the few paths that rounding sends elsewhere differ.
    for name in ("direct", "global_", "ambient"):
        error = getattr(new, name) - getattr(old, name)
        assert error.square().mean().sqrt() < 0.004 * getattr(old, name).max(), name
