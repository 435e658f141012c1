"""The compensation protocols: the CompenHR paper's surrogate, and the closed loop."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from procam.allocator import reusing_memory
from procam.baselines.compensation.field_of_view import (
    direct_light_mask,
    displayable_rectangle,
    outline_patterns,
    projection_mask,
)
from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.protocol import CompensationData, Compensator, batch_indices
from procam.baselines.training import Training
from procam.benchmark.protocols.costs import Usage
from procam.benchmark.protocols.outputs import checked
from procam.benchmark.protocols.pairs import SealedPairs, StoredPairs
from procam.benchmark.protocols.sealing import sealed
from procam.colour import linear_to_srgb
from procam.datasets.options import Split
from procam.datasets.reader import Recording
from procam.errors import ProcamError
from procam.metrics import Convention, Scores, score_batches
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.rig import Rig


def stored_rig(recording: Recording, device: torch.device) -> Rig:
    """The recording's rig, for what has to project images that were not recorded."""
    if recording.origin == "real":
        raise ProcamError(
            f"{recording.path}: is real, and has no rig to project new images through; "
            "`procam fit` makes a twin of it"
        )
    if not recording.has_rig:
        raise ProcamError(
            f"{recording.path}: has no rig (/transport) to project new images through; "
            "use a dataset from `procam generate`"
        )
    return recording.rig(device)


def find_mask(
    name: str, white: Tensor, black: Tensor, outlines: Callable[[], Tensor | None]
) -> Tensor:
    """Where the camera sees the projection, from display-encoded captures.

    ``outlines`` gives those of ``outline_patterns``, if it can. It is called only at need.
    """
    mask, gain = projection_mask(white, black), (white - black)[0].mean(0)
    if mask.all() or gain[~mask].median() <= gain[mask].median() / 2:
        return mask
    # The threshold has split the scene's colours, not the lit from the unlit.
    if (captures := outlines()) is not None:
        return direct_light_mask(white, black, captures)
    warnings.warn(
        f"{name}: the projection has no clear outline, so the mask may "
        "miss part of it; for compensation, let the camera see beyond its edges",
        stacklevel=3,
    )
    return mask


class CompensationTask:
    """One recorded setup: what a method may learn from, and the two ways to score it."""

    def __init__(
        self, recording: Recording, device: torch.device, rig: Callable[[], Rig] | None = None
    ) -> None:
        """``rig`` gives what a method's own patterns go through: by default the recording's."""
        self._recording, self._device = recording, device
        self._rig = rig or cache(partial(stored_rig, recording, device))
        self._test_inputs = recording.inputs("test")
        self.test_count = len(self._test_inputs)
        self.is_linear = recording.is_linear
        self.input_size = self._test_inputs.shape[1], self._test_inputs.shape[2]
        self.camera_size = recording.camera_size
        self.surface = self._encoded(recording.reference("gray"))
        white, black = (self._encoded(recording.reference(level)) for level in ("white", "black"))
        self.mask_captures = 0
        """What finding the mask took, besides the references."""
        self.mask = find_mask(recording.name, white, black, self._outlines)
        self.rectangle = displayable_rectangle(self.mask, self.input_size)

    def require_test_frames(self) -> None:
        if not self.test_count:
            raise ProcamError("there are no test frames; generate or import the dataset with some")

    def data(
        self, training: Training, usage: Usage | None = None, pairs: int | None = None
    ) -> CompensationData:
        """All that a method is given. Nothing in it leads to a test frame, the truth or the rig.

        The captures that it asks for are counted in ``usage``. With ``pairs`` it gets the first so
        many training pairs, and validation pairs in proportion, rounded down.
        """
        stored = len(self._recording.inputs("train"))
        if pairs is not None and pairs > stored:
            raise ProcamError(f"there are only {stored} training pairs, not {pairs}; ask for fewer")
        share = Fraction(1) if pairs in (None, stored) else Fraction(pairs or 0, stored)
        tally, seed = usage or Usage(), derive_seed(training.seed, "patterns")

        def capture(inputs: Tensor) -> Tensor:
            codes = to_codes(checked(inputs, (len(inputs), 3, *self.input_size)))
            captures = self._rig().capture(codes, seed, first_frame=tally.captures)
            tally.captures += len(codes)
            return self._masked(captures)

        return CompensationData(
            train=SealedPairs.of(self._pairs("train", share), tally.note_pairs),
            validation=SealedPairs.of(self._pairs("validation", share), tally.note_pairs),
            surface=self.surface * self.mask,
            mask=self.mask.clone(),
            input_size=self.input_size,
            training=training,
            capture=sealed(capture),
        )

    def reveal(self, oracle: Oracle) -> None:
        """The one exception: hand over the rig itself."""
        oracle.reveal(self._rig(), self.rectangle, self._encoded)

    @reusing_memory()
    def surrogate(
        self,
        method: Compensator,
        convention: Convention = "standard",
        progress: Progress = silent,
        usage: Usage | None = None,
    ) -> Scores:
        """How well the method tells, from a test capture, the input that made it."""
        tally = usage or Usage()

        def pair(batch: Tensor) -> tuple[Tensor, Tensor]:
            inputs = self.compensate(method, self.test_captures(batch), tally)
            tally.count_clipped(to_codes(inputs))
            return inputs, self._test_inputs[batch]

        return score_batches(map(pair, self._test_batches("surrogate", progress)), convention)

    @reusing_memory()
    def closed_loop(
        self,
        method: Compensator,
        rig: Rig,
        convention: Convention = "standard",
        seed: int = 0,
        progress: Progress = silent,
        usage: Usage | None = None,
    ) -> Scores:
        """How close the camera comes to the test images, inside the displayable rectangle."""
        crop, tally = self.rectangle.crop, usage or Usage()
        behind = self._behind_rectangle(rig)

        def pair(batch: Tensor) -> tuple[Tensor, Tensor]:
            desired = self.desired(batch)
            inputs = self.compensate(method, desired.clone(), tally)
            tally.count_clipped(to_codes(behind(inputs)))
            return crop(self.show(inputs, rig, seed, int(batch[0]))), crop(desired)

        return score_batches(map(pair, self._test_batches("closed-loop", progress)), convention)

    def test_captures(self, batch: Tensor) -> Tensor:
        """What the surrogate protocol hands a method."""
        return self._masked(self._recording.captures("test")[batch])

    def desired(self, batch: Tensor) -> Tensor:
        """Black camera frames with these test images in the displayable rectangle."""
        return self.rectangle.frame(self._test_inputs[batch].to(self._device), self.camera_size)

    @torch.no_grad()
    def compensate(
        self, method: Compensator, desired: Tensor, usage: Usage | None = None
    ) -> Tensor:
        """The method's projector inputs, checked and timed."""
        with (usage or Usage()).timing(len(desired), self._device):
            inputs = method.compensate(desired)
        # The oracle drives the panel's own pixels, which may not be the inputs'.
        size = self._rig().projector.shape if isinstance(method, Oracle) else self.input_size
        return checked(inputs, (len(desired), 3, *size)).clamp(0, 1)

    def show(self, inputs: Tensor, rig: Rig, seed: int = 0, first_frame: int = 0) -> Tensor:
        """Project and capture the inputs for consecutive test images."""
        seed = derive_seed(seed, "closed-loop")
        return self._encoded(rig.capture(to_codes(inputs), seed, first_frame))

    def _outlines(self) -> Tensor | None:
        if self._recording.origin == "real":
            # Never through a twin, which would make real scores depend on it.
            stored = self._recording.outlines()
            self.mask_captures = 0 if stored is None else len(stored)
            return None if stored is None else self._encoded(stored)
        try:
            rig = self._rig()
        except ProcamError:
            return None
        patterns = outline_patterns(self.input_size)
        self.mask_captures = len(patterns)
        # Like the stored references, these do not change with the run's seed.
        seed = derive_seed(0, "mask", self._recording.name)
        return self._encoded(rig.capture(to_codes(patterns), seed))

    def _behind_rectangle(self, rig: Rig) -> Callable[[Tensor], Tensor]:
        """Picks, for each lit pixel of the rectangle, the pixel of an input that lights it.

        The rest of an input is meant to be black, which is not clipping.
        """
        xy = self.rectangle.crop(torch.from_numpy(rig.geometry.projector_xy).permute(2, 0, 1))
        seen = xy.flatten(1).T[xy.isfinite().all(dim=0).flatten()]
        grid = ((2 * seen + 1) / torch.tensor(rig.projector.shape[::-1]) - 1).float()
        return lambda inputs: functional.grid_sample(
            inputs, grid.to(inputs).expand(len(inputs), 1, -1, -1), "nearest", "border", False
        )

    def _test_batches(self, label: str, progress: Progress) -> Iterator[Tensor]:
        self.require_test_frames()
        pixels = max(math.prod(self.input_size), math.prod(self.camera_size))
        for batch in batch_indices(self.test_count, pixels):
            yield batch
            progress(label, int(batch[-1]) + 1, self.test_count)

    def _pairs(self, split: Split, share: Fraction) -> StoredPairs:
        if not self._recording.has_captures:  # An operator alone serves methods that need no pairs.
            none = replace(self._test_inputs, shape=(0, *self._test_inputs.shape[1:]))
            return StoredPairs(none, none, self._masked, self._device)
        inputs, captures = (
            replace(frames, shape=(int(share * len(frames)), *frames.shape[1:]))
            for frames in (self._recording.inputs(split), self._recording.captures(split))
        )
        return StoredPairs(inputs, captures, self._masked, self._device)

    def _encoded(self, captures: Tensor) -> Tensor:
        captures = captures.to(self._device)
        return linear_to_srgb(captures) if self.is_linear else captures

    def _masked(self, captures: Tensor) -> Tensor:
        return self._encoded(captures) * self.mask


def to_codes(inputs: Tensor) -> Tensor:
    return (inputs.clamp(0, 1) * 255).round().to(torch.uint8)
