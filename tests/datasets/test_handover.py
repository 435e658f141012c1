import os

import pytest
import torch
from torch.utils.data import DataLoader, default_collate

from procam.datasets import handover
from procam.datasets.loader import PairDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
_earlier = []


@pytest.fixture(scope="module")
def pairs(walls):
    return PairDataset(walls, surface=True)


def loader(pairs, workers, **choices):
    forked = {"multiprocessing_context": "fork", "timeout": 60} if workers else {}
    return DataLoader(
        pairs, 4, sampler=[*range(len(pairs))] * 3, num_workers=workers, **forked, **choices
    )


def with_aliases(items):
    batch = default_collate(items)
    batch["target"], batch["capture"] = batch["input"], batch["capture"].transpose_(2, 3)
    batch["surface"] = batch["surface"][1:]
    return batch


def as_a_list(items):
    return [*default_collate(items).values()]


def with_the_first_batch(items):
    batch = default_collate(items)
    _earlier[:] = _earlier or [batch["input"][1]]
    batch["first"] = _earlier[0].clone()
    return batch


@pytest.mark.parametrize("collate", [None, with_aliases, as_a_list, with_the_first_batch])
def test_batches_are_those_of_no_workers_whatever_is_kept_of_them(pairs, collate):
    expected = list(loader(pairs, 0, collate_fn=collate))
    _earlier.clear()
    kept = {}

    for number, batch in enumerate(loader(pairs, 1, collate_fn=collate)):
        torch.testing.assert_close(batch, expected[number], atol=0, rtol=0)
        assert type(batch) in (dict, list)
        if isinstance(batch, dict) and number % 3 == 0:
            kept[number] = batch.get("target", batch["input"])[0]

    for number, view in kept.items():
        assert torch.equal(view, expected[number]["input"][0])


def test_a_forked_child_that_drops_a_batch_does_not_give_it_back(pairs):
    batches = iter(loader(pairs, 1))
    held = next(batches)
    if (child := os.fork()) == 0:
        del held
        os._exit(0)
    os.waitpid(child, 0)

    for _ in batches:
        pass

    assert torch.equal(held["input"][0], pairs[0]["input"])


def test_memory_is_used_again(pairs):
    def counted(items):
        batch = default_collate(items)
        batch["buffers"] = len(handover._buffers)
        return batch

    *_, last = (batch["buffers"] for batch in loader(pairs, 1, collate_fn=counted))

    # Without reuse, these 23 batches of three images would fill the list.
    assert 3 <= last < handover.MAX_BUFFERS


def test_frames_of_unequal_size_get_torchs_own_message(pairs):
    def uneven(items):
        items[1]["input"] = items[1]["input"][:, 1:]
        return default_collate(items)

    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        next(iter(loader(pairs, 1, collate_fn=uneven)))
