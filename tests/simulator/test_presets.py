import pytest

from procam.errors import ProcamError
from procam.simulator.presets import find_setup, load_preset, preset_names
from procam.simulator.scene.build import build_scene


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_builds_and_has_every_device_effect_on(name):
    setup = load_preset(name)
    projector, camera = setup.projector, setup.camera
    assert build_scene(setup)
    assert (projector.width_px, projector.height_px) == (256, 256)
    for device in (projector, camera):
        assert all((any(device.distortion), device.aperture_radius_m, device.vignetting))
    assert all((projector.pixel_gap, projector.black_level, projector.colour_mixing))
    assert all((camera.blur_sigma_px, camera.full_well_e, not setup.ambient.is_dark))


def test_a_setup_is_found_by_name_or_by_path(tmp_path):
    (tmp_path / "mine.toml").write_text(load_preset("corner").to_toml())
    assert find_setup("corner") == ("corner", load_preset("corner"))
    assert find_setup(tmp_path / "mine.toml") == ("mine", load_preset("corner"))
    with pytest.raises(ProcamError, match="conrer: no such file or preset; the presets are bowl"):
        find_setup("conrer")
