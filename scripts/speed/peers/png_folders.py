"""The usual research loader: PNG files through Pillow."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from procam.simulator.frames import to_tensor


class PngPairs(Dataset[dict[str, Tensor]]):
    """The training pairs of an export, with the same conversion to floats as the product's."""

    def __init__(self, homes: Iterable[Path]) -> None:
        self.files = [
            {"input": home.parent / "train" / capture.name, "capture": capture}
            for home in homes
            for capture in sorted((home / "cam/raw/train").iterdir())
        ]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        files = self.files[index].items()
        return {field: to_tensor(np.asarray(Image.open(path))) for field, path in files}
