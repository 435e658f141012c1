from functools import partial

import mitsuba as mi
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from procam.simulator.mitsuba.runtime import activate
from procam.simulator.tracing import keys
from procam.simulator.tracing.sums import Tally, fill


def add_all(key, value, table):
    table.add(mi.UInt64(key), [mi.Float(value), mi.Float(-2 * value)], mi.Bool(value > 0.1))


@given(st.integers(0, 999), st.integers(1, 3000))
def test_a_tally_sums_by_key_however_small_its_first_table(seed, key_count):
    activate()
    random = np.random.default_rng(seed)
    distinct = np.append(random.integers(2**63 - 1, size=key_count), 0).astype(np.uint64)
    key, value = random.choice(distinct, (3, 2000)), random.random((3, 2000), np.float32)
    tally = Tally(channels=2)

    for pass_key, pass_value in zip(key, value, strict=True):
        fill(partial(add_all, pass_key, pass_value), (tally, 1))

    expected_keys, group = np.unique(key[value > 0.1], return_inverse=True)
    expected = np.bincount(group, value[value > 0.1])[:, None] * [1, -2]
    assert np.array_equal(tally.total().keys, expected_keys.astype(np.int64))
    np.testing.assert_allclose(tally.total().values, expected, rtol=1e-5)


def test_tables_of_one_size_in_one_kernel_keep_apart():
    activate()
    key, value = np.arange(100, dtype=np.uint64) % 7, np.ones(100, np.float32)
    first, second, unused = (Tally(channels=2) for _ in range(3))

    def kernel(one, other, _):
        add_all(key, value, one)
        add_all(key + 3, 2 * value, other)

    fill(kernel, (first, 8), (second, 8), (unused, 8))

    assert np.array_equal(first.total().values[:, 0], np.bincount(key.astype(int)))
    assert np.array_equal(second.total().keys, first.total().keys + 3)
    assert np.array_equal(second.total().values, 2 * first.total().values)
    assert not len(unused.total())


cells = st.integers(0, 2**keys.CELL_BITS - 1)


@given(st.integers(0, 1), cells, st.integers(0, 2**keys.PATCH_BITS - 1), st.integers(0, 2), cells)
def test_keys_fit_in_63_bits_and_come_apart_again(layer, cell, patch, lobe, source):
    key = keys.link(keys.layered(layer, keys.node(cell, patch, lobe)), source)

    layered, found_source = keys.split_link(key)
    found_layer, node = keys.split_layered(layered)

    assert key < 2**63 - 1
    assert (found_layer, *keys.split_node(node), found_source) == (layer, cell, patch, lobe, source)
