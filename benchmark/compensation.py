"""The compensation protocols: the CompenHR paper's surrogate, and the closed loop."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.baselines.compensation.field_of_view import displayable_rectangle, projection_mask
from procam.baselines.compensation.protocol import CompensationData, Compensator, batch_indices
from procam.baselines.training import Training
from procam.benchmark.outputs import checked
from procam.colour import linear_to_srgb
from procam.datasets.options import Split
from procam.datasets.reader import Frames, Recording
from procam.errors import ProcamError
from procam.metrics import Convention, Scores, score_batches
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.frames import to_tensor
from procam.simulator.rig import Rig

PROTOCOLS = ("surrogate", "closed-loop")
MAX_HELD_VALUES = 2**31
"""A larger stack of frames is read from its file at each step."""


class CompensationTask:
    """One recorded setup: what a method may learn from, and the two ways to score it."""

    def __init__(self, recording: Recording, device: torch.device) -> None:
        self._recording, self._device = recording, device
        self._test_inputs = recording.inputs("test")
        self.test_count = len(self._test_inputs)
        if not self.test_count:
            raise ProcamError("there are no test frames; generate the dataset with --test")
        camera = recording.setup.camera
        self._is_linear = camera.bit_depth == "float" or camera.response == "linear"
        self.input_size = self._test_inputs.shape[1], self._test_inputs.shape[2]
        self.camera_size = camera.height_px, camera.width_px
        self.surface = self._encoded(recording.reference("gray"))
        white, black = (self._encoded(recording.reference(level)) for level in ("white", "black"))
        self.mask = projection_mask(white, black)
        gain = (white - black)[0].mean(0)
        if not self.mask.all() and gain[~self.mask].median() > gain[self.mask].median() / 2:
            warnings.warn(
                f"{recording.name}: the projection has no clear outline, so the mask may miss "
                "part of it; for compensation, let the camera see beyond its edges",
                stacklevel=2,
            )
        self.rectangle = displayable_rectangle(self.mask, self.input_size)

    def data(self, training: Training) -> CompensationData:
        """All that a method is given: no test frame, true layer or operator."""
        return CompensationData(
            train=self._pairs("train"),
            validation=self._pairs("validation"),
            surface=self.surface * self.mask,
            mask=self.mask.clone(),
            input_size=self.input_size,
            training=training,
        )

    def surrogate(
        self, method: Compensator, convention: Convention = "standard", progress: Progress = silent
    ) -> Scores:
        """How well the method tells, from a test capture, the input that made it."""
        captures = self._recording.captures("test")
        pairs = (
            (self._compensate(method, self._masked(captures[batch])), self._test_inputs[batch])
            for batch in self._test_batches("surrogate", progress)
        )
        return score_batches(pairs, convention)

    def closed_loop(
        self,
        method: Compensator,
        rig: Rig,
        convention: Convention = "standard",
        seed: int = 0,
        progress: Progress = silent,
    ) -> Scores:
        """How close the camera comes to the test images, inside the displayable rectangle."""
        frames = (
            self.show(method, rig, batch, seed)
            for batch in self._test_batches("closed-loop", progress)
        )
        crop = self.rectangle.crop
        return score_batches(((crop(seen), crop(desired)) for seen, desired in frames), convention)

    def show(
        self, method: Compensator, rig: Rig, batch: Tensor, seed: int = 0
    ) -> tuple[Tensor, Tensor]:
        """Compensate, project and capture consecutive test images: the seen and desired frames."""
        desired = self.rectangle.frame(self._test_inputs[batch].to(self._device), self.camera_size)
        codes = (self._compensate(method, desired.clone()) * 255).round().to(torch.uint8)
        seen = rig.capture(codes, derive_seed(seed, "closed-loop"), first_frame=int(batch[0]))
        return self._encoded(seen), desired

    @torch.no_grad()
    def _compensate(self, method: Compensator, desired: Tensor) -> Tensor:
        return checked(method.compensate(desired), (len(desired), 3, *self.input_size)).clamp(0, 1)

    def _test_batches(self, label: str, progress: Progress) -> Iterator[Tensor]:
        pixels = max(math.prod(self.input_size), math.prod(self.camera_size))
        for batch in batch_indices(self.test_count, pixels):
            yield batch
            progress(label, int(batch[-1]) + 1, self.test_count)

    def _pairs(self, split: Split) -> "_StoredPairs":
        frames = self._recording.inputs(split), self._recording.captures(split)
        return _StoredPairs(*frames, self._masked, self._device)

    def _encoded(self, captures: Tensor) -> Tensor:
        captures = captures.to(self._device)
        return linear_to_srgb(captures) if self._is_linear else captures

    def _masked(self, captures: Tensor) -> Tensor:
        return self._encoded(captures) * self.mask


class _StoredPairs:
    """Frames kept at their stored bit depth, and read only if the method asks for one."""

    def __init__(
        self,
        inputs: Frames,
        captures: Frames,
        prepare_captures: Callable[[Tensor], Tensor],
        device: torch.device,
    ) -> None:
        self._inputs, self._captures = inputs, captures
        self._prepare_captures, self._device = prepare_captures, device
        self._held: dict[Frames, NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self._inputs)

    def __getitem__(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        inputs, captures = (
            self._read(frames, indices) for frames in (self._inputs, self._captures)
        )
        return inputs.to(self._device), self._prepare_captures(captures)

    def _read(self, frames: Frames, indices: Tensor) -> Tensor:
        if math.prod(frames.shape) > MAX_HELD_VALUES:
            return frames[indices]
        if frames not in self._held:
            self._held[frames] = frames.array()
        return to_tensor(self._held[frames][indices.tolist()])
