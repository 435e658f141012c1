import drjit as dr
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam.simulator.tracing import samples
from procam.simulator.transport import Transport


@pytest.fixture(scope="module")
def transport(cluttered, traced):
    return traced(cluttered).transport


def noise(seed, frames=1):
    return torch.rand(frames, 3, 29, 37, generator=torch.Generator().manual_seed(seed))


@given(st.integers(0, 999), st.floats(-2, 2))
def test_light_superposes(transport, seed, gain):
    first, second = noise(seed, 2).split(1)

    apart = transport.radiance(first) + gain * (transport.radiance(second) - transport.ambient)

    torch.testing.assert_close(
        transport.radiance(first + gain * second), apart, atol=1e-4, rtol=1e-4
    )


def test_layers_add_up_to_the_whole(transport):
    layers = transport.layers(noise(0, 3))

    assert all(layer.mean() > 1e-3 and layer.min() >= 0 for layer in vars(layers).values())
    torch.testing.assert_close(layers.total, transport.radiance(noise(0, 3)))


def test_gradients_agree_with_finite_differences(transport):
    emitted = noise(1).double().requires_grad_()

    assert torch.autograd.gradcheck(transport.radiance, emitted, fast_mode=True)
    assert torch.autograd.gradcheck(lambda e: transport.layers(e).global_, emitted, fast_mode=True)


def test_the_operator_survives_a_trip_through_arrays(transport):
    again = Transport.from_arrays(transport.arrays())

    assert torch.equal(again.radiance(noise(2)), transport.radiance(noise(2)))


def test_damaged_arrays_are_refused(transport):
    arrays = transport.arrays()

    with pytest.raises(ValueError, match="direct is not a sparse matrix"):
        Transport.from_arrays(arrays | {"direct/columns": arrays["direct/columns"][:-1]})


def test_a_seed_gives_the_same_arrays_on_one_thread_and_two(cluttered, traced):
    def run(threads, seed):
        before = dr.thread_count(), torch.get_num_threads()
        dr.set_thread_count(threads)
        torch.set_num_threads(threads)
        try:
            transport = traced(cluttered, seed, quality=0.1).transport
            return transport.arrays() | {"frames": transport.radiance(noise(3, 9)).numpy()}
        finally:
            dr.set_thread_count(before[0])
            torch.set_num_threads(before[1])

    one, two, reseeded = run(1, seed=5), run(2, seed=5), run(2, seed=6)

    assert all(np.array_equal(one[name], two[name]) for name in one)
    assert not np.array_equal(one["frames"], reseeded["frames"])


def test_another_size_needs_no_other_kernels(cluttered, traced):
    def kernels(width_px, height_px):
        camera = cluttered.camera.model_copy(update={"width_px": width_px, "height_px": height_px})
        with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
            traced(cluttered.model_copy(update={"camera": camera}), quality=0.03)
        return {kernel["hash"] for kernel in dr.kernel_history([dr.KernelType.JIT])}

    first = kernels(75, 57)

    assert len(first) > 5
    assert kernels(61, 49) <= first


def test_smaller_passes_trace_the_same_paths(cluttered, traced, transport, monkeypatch):
    monkeypatch.setattr(samples, "PATHS_PER_PASS", 2**17)

    in_pieces = traced(cluttered).transport

    torch.testing.assert_close(in_pieces.radiance(noise(4)), transport.radiance(noise(4)))


def test_the_noise_estimate_is_about_the_spread_between_seeds(cluttered, traced):
    first, second = traced(cluttered, seed=1), traced(cluttered, seed=2)
    white = torch.ones(1, 3, 29, 37)

    for name in ("direct", "interreflection", "subsurface", "ambient"):
        layers = [getattr(each.transport.layers(white), name) for each in (first, second)]
        spread = (layers[0] - layers[1]).square().mean().sqrt() / 2**0.5
        # The two halves are each less well stratified than the whole, so it may overestimate.
        assert 0.6 < getattr(first.noise, name).square().mean().sqrt() / spread < 2.5, name
