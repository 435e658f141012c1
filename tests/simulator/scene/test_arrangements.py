from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from procam.errors import ProcamError
from procam.simulator.scene.things import THINGS


@given(st.tuples(*[st.floats(0.05, 2)] * 3), st.integers(1, 6), st.integers(0, 99))
def test_stacked_boxes_stay_inside_the_stack_and_apart(build, size, piles, seed):
    parts = build({"shape": "box_stack", "size_m": size, "piles": piles, "seed": seed})
    points = [part.triangles.vertices_m for part in parts]
    assert (np.abs(np.concatenate(points)) <= np.array(size) / 2 + 1e-6).all()
    assert np.ptp(np.concatenate(points)[:, 1]) == pytest.approx(size[1], abs=1e-3)
    for a, b in combinations(points, 2):
        assert ((a.max(axis=0) < b.min(axis=0)) | (b.max(axis=0) < a.min(axis=0))).any()


def test_each_box_has_a_print_of_its_own(build):
    material = {"albedo": {"pattern": "dots"}}
    parts = build({"shape": "box_stack", "size_m": [1, 1, 0.4], "material": material})
    assert len({part.albedo.tobytes() for part in parts}) == len(parts) > 3


@pytest.mark.parametrize("seed", [0, 1])
def test_a_still_life_stands_on_its_table_at_true_scale(build, seed):
    life = {"shape": "still_life", "size_m": [0.5, 0.3], "things": len(THINGS), "seed": seed}
    _, backdrop, *parts = build(life)
    things = defaultdict(list)
    for part in parts:
        things[part.name].append(part.triangles.vertices_m)
        if part.material.subsurface:
            assert trimesh.Trimesh(part.triangles.vertices_m, part.triangles.faces).is_volume
    points = {name: np.concatenate(found) for name, found in things.items()}
    assert len(points) == len(THINGS)
    for name, found in points.items():
        assert found[:, 1].min() == pytest.approx(0.0002, abs=1e-6)
        assert found[:, 2].min() > backdrop.triangles.vertices_m[:, 2].max()
        assert 0.03 < np.ptp(found, axis=0).max() < 0.16
        if "ping_pong_ball" in name:
            assert np.ptp(found, axis=0) == pytest.approx([0.04] * 3, rel=1e-3)
    # Seen from above, a line in one of these directions separates any two things.
    angles = np.linspace(0, np.pi, 90)
    shadows = [p[:, ::2] @ np.stack([np.cos(angles), np.sin(angles)]) for p in points.values()]
    spans = [(shadow.min(axis=0), shadow.max(axis=0)) for shadow in shadows]
    for (low_a, high_a), (low_b, high_b) in combinations(spans, 2):
        assert ((high_a < low_b) | (high_b < low_a)).any()


def test_a_crowded_still_life_is_refused(build):
    with pytest.raises(ProcamError, match="things fit in size_m; enlarge it"):
        build({"shape": "still_life", "size_m": [0.05, 0.05], "things": 6})
