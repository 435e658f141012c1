"""Choose Mitsuba's variant, and prove that it renders before trusting this process to it."""

import contextlib
import functools
import json
import os
import platform
import signal
import subprocess
import sys
from dataclasses import dataclass

from procam.errors import ProcamError
from procam.files import cache_folder

VARIANTS = ("cuda_ad_rgb", "llvm_ad_rgb")
PROOF_TIMEOUT_S = 300

_LLVM_FIX = (
    "install libLLVM 14 to 19 (Debian and Ubuntu: `sudo apt-get install libllvm15`; "
    "Fedora: `sudo dnf install llvm-libs`), or set DRJIT_LIBLLVM_PATH to that library"
)
_CUDA_FIX = 'update the NVIDIA driver, or set CUDA_VISIBLE_DEVICES="" to render on the CPU'


@dataclass(frozen=True)
class Proof:
    """What a child process that rendered correctly was running."""

    variant: str
    compiler: str


def activate() -> str:
    """Set and return the variant: a JIT RGB one that the caller chose, else CUDA, else LLVM.

    A bad libLLVM aborts the process that compiles with it, so the first use of each combination
    of Mitsuba and compiler is proved in a child process. Later runs only find a marker file.
    """
    variant = choose_variant()
    _prove_once(variant)
    return variant


def choose_variant() -> str:
    """``activate`` without the proof."""
    import mitsuba as mi

    if mi.variant() not in VARIANTS:
        try:
            mi.set_variant(*VARIANTS)
        except ImportError:
            raise ProcamError(f"Mitsuba found no usable libLLVM; {_llvm_fix()}") from None
    return str(mi.variant())


def compiler(variant: str) -> str:
    """The name and version of what compiles this variant's kernels."""
    import drjit as dr

    if variant.startswith("cuda"):
        return "CUDA " + ".".join(map(str, dr.detail.cuda_version()))
    return "LLVM " + ".".join(map(str, dr.detail.llvm_version()))


def prove(variant: str | None = None) -> Proof:
    """Render a tiny scene in a child process. Raises ``ProcamError``, naming the fix."""
    # -P: a working directory that holds a folder named mitsuba must not shadow the library.
    command = [sys.executable, "-P", "-m", "procam.simulator.mitsuba.proof", variant or ""]
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=PROOF_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        cause, reports = f"took over {PROOF_TIMEOUT_S} s", {}
    else:
        lines = [line for line in child.stdout.splitlines() if line.startswith('{"')]
        reports = {key: value for line in lines for key, value in json.loads(line).items()}
        if child.returncode == 0:
            return Proof(**reports)
        if "error" in reports:
            raise ProcamError(reports["error"])
        cause = _cause_of_death(child)
    on_gpu = (reports.get("variant") or variant or "").startswith("cuda")
    with_what = f" with {reports['compiler']}" if "compiler" in reports else ""
    fix = _CUDA_FIX if on_gpu else _llvm_fix()
    raise ProcamError(f"Mitsuba's test render{with_what} {cause}; {fix}")


@functools.cache
def _prove_once(variant: str) -> None:
    import mitsuba as mi

    name = f"mitsuba {mi.__version__} {compiler(variant)} {platform.machine()}".replace(" ", "-")
    # Where there is no cache to use, or no home to hold one, every run pays for the proof.
    unusable = contextlib.suppress(OSError, RuntimeError)
    with unusable:
        if (cache_folder("proved") / name).exists():
            return
    prove(variant)
    with unusable:
        cache_folder("proved").mkdir(parents=True, exist_ok=True)
        (cache_folder("proved") / name).touch()


def _cause_of_death(child: subprocess.CompletedProcess[str]) -> str:
    last_words = " ".join(child.stderr.strip().splitlines()[-1:])[:200]
    ending = signal.strsignal(-child.returncode) if child.returncode < 0 else None
    return f"failed ({': '.join(filter(None, [ending, last_words])) or 'no message'})"


def _llvm_fix() -> str:
    chosen = os.environ.get("DRJIT_LIBLLVM_PATH")
    return f"correct or unset DRJIT_LIBLLVM_PATH={chosen}, or {_LLVM_FIX}" if chosen else _LLVM_FIX
