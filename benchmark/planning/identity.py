"""What stands for a benchmark's data: the bytes of its files, and what they were made from."""

import hashlib
import json

from procam.benchmark.suites.outline import Splits
from procam.datasets.manifest import FileState, Manifest
from procam.datasets.options import GenerateOptions

_SCORED_ALIKE = ("layers",)
"""Options that change what is stored, and no score."""


def data_hash(manifest: Manifest, setup: str) -> str:
    """Of the files. It differs between machines and library versions."""
    both_files = f"{manifest.inputs.sha256}{manifest.setups[setup].sha256}"
    return hashlib.sha256(both_files.encode()).hexdigest()


def data_id(manifest: Manifest, splits: Splits) -> str:
    """Of the whole dataset's description, so it is the same wherever that is generated."""
    # Without the defaults, a new option leaves the identity of earlier datasets as it is.
    defaults = GenerateOptions().model_dump(mode="json")
    options = {
        key: value
        for key, value in manifest.options.items()
        if key not in _SCORED_ALIKE and value != defaults.get(key)
    }
    files = {name: _made_from(file) for name, file in manifest.setups.items()}
    inputs = _made_from(manifest.inputs)
    text = json.dumps([options, inputs, files, splits.train, splits.validation], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _made_from(file: FileState) -> str:
    return f"{file.recipe or file.sha256}{file.companions or ''}"
