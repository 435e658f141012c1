import pickle
from dataclasses import replace

import pytest

from procam import ProcamError
from procam.benchmark.planning.describing import describe
from procam.benchmark.planning.planner import make_plans
from procam.benchmark.planning.request import Request
from procam.benchmark.planning.sources import open_source
from procam.benchmark.running.batches import make_batches, share_of
from procam.benchmark.running.folder import RunFolder
from procam.benchmark.suites.outline import Outline, Splits
from procam.datasets.reader import Dataset
from procam.workers import Shard, Workers


def test_a_clusters_gpus_can_be_asked_for_from_a_machine_without_them(walls):
    parts, here = open_source(walls.folder), Request(["compenhr"], device="cuda:63")
    there = replace(here, workers=Workers(scheduler="cluster.json"))

    [plan] = make_plans(parts, there)

    assert next(describe(plan, there)).endswith("using the cluster at cluster.json (cuda:63)")
    with pytest.raises(ProcamError, match="'cuda:63' is not available"):
        make_plans(parts, here)


@pytest.mark.parametrize("method", ["uncompensated", "nayar-2"])
def test_a_batch_does_not_grow_with_the_setups_that_it_does_not_use(walls, tmp_path, method):
    [part] = open_source(walls.folder)

    def batch_bytes(count):
        names = [f"setup-{number:04}" for number in range(count)]
        states = dict.fromkeys(names, walls.manifest.setups["tinted"])
        dataset = Dataset(walls.folder, walls.manifest.model_copy(update={"setups": states}))
        outline = Outline(splits=Splits(train=names[1::2], test=names[::2]))
        many = replace(part, outline=outline, setups=dict.fromkeys(names, part.setups["tinted"]))
        [plan] = make_plans([many], Request([method], device="cpu"))
        [pieces] = share_of([plan], Shard())
        batch = next(make_batches(plan, dataset, RunFolder(tmp_path), pieces, ()))
        return len(pickle.dumps(batch))

    assert batch_bytes(200) == batch_bytes(2)
