"""The tables of ``generation``."""

import math

from procam.simulator.verification.estimates import decibels
from speed.measuring import Figures
from speed.options import Options, paper_camera_px
from speed.section import Found
from speed.tables import Row, duration, rounded, size, table, times


def report(options: Options, found: Found, large: bool) -> str:
    side_px = options.large_px if large else options.side_px
    panel = f"{side_px}×{side_px}"
    camera = "{}×{}".format(*paper_camera_px(side_px)) if large else panel
    parts = {
        f"`procam generate`, {options.frames} frames at {panel} with a {camera} camera:": _command,
        "The same through Python:": _python,
        "The peers, for one frame at that error:": _peers,
    }
    return "\n\n".join(
        f"{lead}\n\n{table(_name(*case) | row(options, case[1]) for case in found.items())}"
        for lead, row in parts.items()
    )


def _name(name: str, figures: Figures) -> Row:
    return {"setup": f"`{name}`" + " (diffuse)" * (figures["diffuse"] and "diffuse" not in name)}


def _faster_peer(options: Options, figures: Figures) -> tuple[str, float]:
    """Its name, and its seconds for all the frames."""
    peers = {name: figures[name.lower()] for name in ("Mitsuba", "Cycles")}
    name = min(peers, key=lambda name: peers[name]["frame_s"] if peers[name] else math.inf)
    return name, peers[name]["frame_s"] * options.frames


def _command(options: Options, figures: Figures) -> Row:
    (first, *again), mitsuba = figures["commands"], figures["mitsuba"]
    peer, peer_s = _faster_peer(options, figures)
    at_least = "≥ " * (mitsuba["is_bound"] or figures[peer.lower()]["is_bound"])
    uncertainty_db = 10 * math.log10(1 + mitsuba["uncertainty"] * mitsuba["rate"])
    row: Row = {
        "time": duration(first["seconds"]),
        "error": "≥ " * mitsuba["is_bound"]
        + f"{decibels(mitsuba['error']):.1f} ± {uncertainty_db:.1f} dB",
        "peak memory": size(max(command["peak_bytes"] for command in figures["commands"])),
        "written": size(figures["written_bytes"]),
        "faster peer": f"{peer}, {at_least}{duration(peer_s)}",
        "ratio": f"**{at_least}{times(peer_s / first['seconds'])}** ± {mitsuba['uncertainty']:.0%}",
    }
    for run in again:
        row["run again"] = f"{duration(run['seconds'])}, {times(peer_s / run['seconds'])}"
    return row


def _python(options: Options, figures: Figures) -> Row:
    if not (python := figures["python"]):
        return {"`Rig.trace`": "not measured"}
    whole_s = python["trace_s"] + options.frames * python["frame_s"]
    return {
        "`Rig.trace`": duration(python["trace_s"]),
        "`rig.capture`, a frame": duration(python["frame_s"]),
        f"the trace and {options.frames} frames": duration(whole_s),
        "peak memory": size(python["peak_bytes"]),
        "ratio": times(_faster_peer(options, figures)[1] / whole_s),
    }


def _peers(options: Options, figures: Figures) -> Row:
    mitsuba, cycles = figures["mitsuba"], figures["cycles"]
    row: Row = {
        "Mitsuba": duration(mitsuba["frame_s"]),
        "samples per pixel": rounded(round(mitsuba["samples"])),
        "per sample": f"{rounded(mitsuba['sample_s'] * 1e9)} ns",
        "peak memory": size(mitsuba["peak_bytes"]),
    }
    if not cycles:
        return row | {"Cycles, denoised": "not installed"}
    at_least = "≥ " * cycles["is_bound"]
    sweep = (f"{samples}: {decibels(error):.1f}" for samples, error in cycles["trials"])
    return row | {
        "Cycles, denoised": at_least + duration(cycles["frame_s"]),
        "its sweep, samples: dB": ", ".join(sweep),
        "its sample": f"{rounded(cycles['sample_s'] * 1e9)} ns",
        "not charged": duration(cycles["fixed_s"]),
        "its peak": size(cycles["peak_bytes"]),
    }
