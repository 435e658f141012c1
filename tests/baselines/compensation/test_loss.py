import pytest
import torch
from skimage.metrics import structural_similarity

from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.training import seeded_weights


def images(*shape):
    with seeded_weights(0):
        return torch.rand(2, *shape, dtype=torch.float64)


@pytest.mark.parametrize("shape", [(1, 3, 1, 1), (2, 3, 4, 7), (1, 3, 13, 12)])
def test_the_written_out_derivative_agrees_with_finite_differences(shape):
    predicted, inputs = images(*shape)

    assert torch.autograd.gradcheck(
        lambda x: 3 * compensation_loss(x, inputs, ["ssim"]), predicted.requires_grad_()
    )


def test_the_terms_are_the_papers():
    predicted, inputs = images(1, 3, 20, 24)
    # scikit-image crops the 5 pixels that the paper's code first adds.
    padded = [
        torch.nn.functional.pad(x, (5,) * 4, mode="replicate")[0].numpy()
        for x in (predicted, inputs)
    ]
    ssim = structural_similarity(
        *padded, data_range=1, channel_axis=0, gaussian_weights=True, use_sample_covariance=False
    )
    error = (predicted - inputs).numpy()
    wanted = {"l1": abs(error).mean(), "l2": (error**2).mean(), "ssim": 1 - ssim}

    for term, value in wanted.items():
        assert compensation_loss(predicted, inputs, [term]).item() == pytest.approx(value)
    assert compensation_loss(predicted, inputs).item() == pytest.approx(sum(wanted.values()))
