"""One score, with all that it takes to repeat it."""

from dataclasses import dataclass
from typing import Literal

FORMAT_VERSION = 3
PROTOCOLS = {"compensation": ("surrogate", "closed-loop"), "separation": ("direct", "global")}
"""By task."""
TRUE_LAYERS, NAYAR_LAYERS, RIGS = "true layers", "Nayar estimates", "rigs"
"""What ``trained_on`` may list."""
SEEN_BEFORE = "was pre-trained on a scored setup, with its true geometry and all its pairs"
"""What ``notes`` says of a row that is never ranked."""
ReferenceCell = Literal["", "truth", "nayar"]
Origin = Literal["synthetic", "real", "twin"]
Key = tuple[str, str, str, str, str, int]


@dataclass(frozen=True, kw_only=True)
class Row:
    """The fields are the file's columns, which `docs/results.md` describes."""

    task: str
    setup: str
    method: str
    protocol: str
    status: Literal["ok", "failed"] = "failed"
    psnr: float | None = None
    rmse: float | None = None
    ssim: float | None = None
    delta_e: float | None = None
    convention: Literal["standard", "paper"]
    budget: str
    steps: int | None
    weights: str = ""
    sees_truth: bool = False
    clipped_share: float | None = None
    captures: int | None = None
    parameters: int | None = None
    flops: int | None = None
    fit_s: float | None = None
    frame_s: float | None = None
    peak_memory_mb: float | None = None
    seed: int
    suite: str
    renderer: str
    data_hash: str
    versions: str
    device: str
    format_version: int = FORMAT_VERSION
    error: str = ""
    group: str = ""
    reference: ReferenceCell = ""
    pairs: int | None = None
    trained_on: str = ""
    settings: str = ""
    notes: str = ""
    label: str = ""
    origin: Origin = "synthetic"
    verified: bool = True
    data_id: str = ""
    run_budget: str = ""
    method_hash: str = ""

    @property
    def key(self) -> Key:
        """What no two rows of a file have in common."""
        return self.task, self.setup, self.method, self.protocol, self.reference, self.seed
