"""The sections by name, in the order that they run."""

from speed.sections import (
    fitting,
    generation,
    gpu,
    gradient,
    inference,
    limits,
    loaders,
    metrics,
    plugin,
    pretraining,
    scaling,
    scores,
    startup,
    training,
)

USUAL = {
    "generation": generation.SMALL,
    "gradient": gradient.SECTION,
    "training": training.SECTION,
    "inference": inference.SECTION,
    "metrics": metrics.SECTION,
    "startup": startup.SECTION,
    "scaling": scaling.SECTION,
    "large": generation.LARGE,
    "limits": limits.SECTION,
    "fitting": fitting.SECTION,
    "loaders": loaders.SECTION,
    "plugin": plugin.SECTION,
}
ON_REQUEST = {"gpu": gpu.SECTION, "pretraining": pretraining.SECTION, "scores": scores.SECTION}
"""They want a GPU, or many minutes each."""
