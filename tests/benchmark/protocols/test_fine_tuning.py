import torch

from procam.baselines import checkpoints
from procam.baselines.compensation.panet import PANet
from procam.baselines.registry import as_run, find_method, read_weights
from procam.baselines.shared import Shared
from procam.baselines.training import Training, seeded_weights
from procam.benchmark.protocols.compensation import CompensationTask


def test_only_the_row_that_says_so_starts_from_the_file(walls, tmp_path):
    with seeded_weights(7):
        given = PANet()
    checkpoints.save(tmp_path / "panet.pth", "panet", given.state_dict(), {})
    scratch = find_method("compenhr")
    weights = read_weights({"panet": tmp_path / "panet.pth"}, [scratch])
    task = CompensationTask(walls["tinted"], torch.device("cpu"))

    moved = {}
    for method in scratch, as_run(scratch, weights):
        fitted = method.build()
        fitted.fit(task.data(Training(steps=1, shared=Shared(weights=weights))))
        moved[method.name] = (fitted.network.pa_net.conv6.weight - given.conv6.weight).abs().max()

    # Adam's first step moves a weight by at most its rate.
    assert moved["compenhr/pretrained"] <= 1.01e-3
    assert moved["compenhr"] > 0.1
