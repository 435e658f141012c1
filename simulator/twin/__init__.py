"""Fitting a rig to input/capture pairs. `docs/twin.md` describes the model."""
