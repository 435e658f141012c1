import pytest

from procam import ProcamError
from procam.benchmark.planning.planner import make_plans
from procam.benchmark.planning.request import Request
from procam.benchmark.planning.sources import suite_parts
from procam.benchmark.suites import find_suite, suite_names

SUITE = """
[suite]
name = "lab"
version = 1

[setups.wall]
rig = "coaxial"
calibration.camera = "camera.yml"
objects = [{ shape = "rectangle", size_m = [1, 1] }]

[setups.wall.projector]
width_px = 32
height_px = 32
fov_x_deg = 20
position_m = [0, 0, 2]
look_at_m = [0, 0, 0]
"""


def test_a_suites_setup_may_be_calibrated(tmp_path):
    lens = "size: [64, 48]\nK: [90, 0, 31, 0, 88, 25, 0, 0, 1]\nD: [0, 0, 0, 0]\n"
    (tmp_path / "camera.yml").write_text(lens)
    (tmp_path / "lab.toml").write_text(SUITE)
    camera = find_suite(tmp_path / "lab.toml").setups["wall"].camera
    assert (camera.width_px, camera.intrinsics[0]) == (64, (90, 0, 31))


TWO_WALLS = """
[suite]
name = "walls"
version = 1
steps = { compenhr = 7 }

[shared]
rig = "coaxial"
objects = [{ shape = "rectangle", size_m = [1, 1] }]

[shared.projector]
width_px = 32
height_px = 32
fov_x_deg = 20
position_m = [0, 0, 2]
look_at_m = [0, 0, 0]

[setups.a]

[setups.b]
projector.width_px = 48
"""


def plan_of(tmp_path, tables="", **choices):
    (tmp_path / "walls.toml").write_text(TWO_WALLS + tables)
    [plan] = make_plans(suite_parts(tmp_path / "walls.toml"), Request(device="cpu", **choices))
    return plan


def test_a_setup_starts_from_the_shared_tables(tmp_path):
    panels = [setup.projector for setup in plan_of(tmp_path).part.setups.values()]

    assert [(panel.width_px, panel.height_px) for panel in panels] == [(32, 32), (48, 32)]


def test_steps_go_by_method_and_the_request_wins(tmp_path):
    methods = ["compenhr", "cmpst-hr", "tps"]

    suites, asked = (plan_of(tmp_path, methods=methods, steps=steps) for steps in (None, 3))

    assert [job.steps for job in suites.jobs] == [7, 2000, None]
    assert [job.steps for job in asked.jobs] == [3, 3, None]


@pytest.mark.parametrize(
    ("tables", "present", "absent"),
    [
        ("", {"compenhr", "nayar-25", "subpa-asa"}, {"duan", "learned-1"}),
        (
            '[setups.c]\nrig = "side-by-side"\n[setups.c.camera]\nwidth_px = 9\nheight_px = 9\n'
            "fov_x_deg = 30\nposition_m = [1, 0, 2]\nlook_at_m = [0, 0, 0]",
            {"nayar-1"},
            {"subpa-asa"},
        ),
        (
            '[generate]\ntask = "separation"\n[splits]\ntrain = ["a"]\ntest = ["b"]',
            {"duan"},
            {"tps"},
        ),
    ],
)
def test_all_means_all_that_apply(tmp_path, tables, present, absent):
    plan = plan_of(tmp_path, tables)

    assert present <= {job.method.name for job in plan.jobs}
    assert absent <= plan.left_out.keys() - {job.method.name for job in plan.jobs}


@pytest.mark.parametrize(
    ("tables", "choices", "cause"),
    [
        ('[groups]\nflat = ["c"]', {}, r"there is no \[setups.c\]"),
        ('[splits]\ntrain = ["a", "b"]\ntest = ["b"]', {}, "b is named twice"),
        ('[splits]\ntest = ["b"]', {}, "a is in none"),
        ('[splits]\ntrain = ["a", "b"]', {}, "splits.test: is empty"),
        ('[[settings]]\nmethods = ["duan"]\nwidht = 8', {}, "did you mean width"),
        ('[[settings]]\nmethods = ["daun"]\nwidth = 8', {}, "did you mean duan"),
        ('[[settings]]\nmethods = ["tps"]\nwidth = 8', {}, "it takes none"),
        ('[generate]\ntask = "separation"\ntrain = 9', {}, "leave out train"),
        ("[generate]\ninput_px = [8000, 8000]", {}, "over the limit"),
        ("", {"setups": ["c"]}, "no such setup; choose from a, b"),
        ("", {"pairs": 501}, "only 500 training pairs"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, tables, choices, cause):
    with pytest.raises(ProcamError, match=cause):
        plan_of(tmp_path, tables, **choices)


@pytest.mark.parametrize("name", suite_names())
def test_every_built_in_suite_can_be_planned(name):
    assert all(plan.jobs for plan in make_plans(suite_parts(name), Request(device="cpu")))
