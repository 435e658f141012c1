"""A projector aimed at a subject, a camera that frames its image, and the light of the room."""

import math

import numpy as np

from procam.simulator.lens import Lens, look_at
from procam.simulator.sampler.dice import Dice
from procam.simulator.sampler.ranges import (
    AmbientRanges,
    CameraRanges,
    DeviceRanges,
    ProjectorRanges,
)
from procam.simulator.sampler.studio import Subject, Table
from procam.simulator.scene.triangles import Array
from procam.simulator.setup.devices import MIN_THROW_RATIO

_UP = (0.0, 1.0, 0.0)
_MARGIN = 0.9
"""The most of the frame's width or height that the image spans; relief takes up the rest."""


def draw_projector(ranges: ProjectorRanges, subject: Subject, dice: Dice) -> Table:
    throw_ratio = dice.scale(*ranges.throw_ratio)
    yaw_deg = dice.sign() * min(dice.between(*ranges.angle_deg), subject.widest_deg)
    toward = _direction(yaw_deg, dice.between(*subject.pitch_deg))
    distance_m = _clear(throw_ratio * subject.width_m, toward, subject)
    height_m = distance_m / throw_ratio * ranges.height_px / ranges.width_px
    # Shifting the lens lowers the projector, and leaves its image where it was.
    down = look_at(toward, (0, 0, 0), _UP)[:, 1]
    headroom_m = 0.75 * max(0, subject.target_m[1] + distance_m * toward[1])
    shift = min(dice.between(*ranges.lens_shift), headroom_m / height_m)
    look_at_m = subject.target_m + shift * height_m * down
    crosstalk, gamma = dice.between(*ranges.crosstalk), dice.between(*ranges.gamma)
    # Neighbouring primaries overlap most, and white stays white.
    overlap = np.array([[0, 1, 0.2], [0.7, 0, 0.7], [0.2, 1, 0]])
    leaks = crosstalk * overlap * [[dice.between(0.6, 1.4) for _ in range(3)] for _ in range(3)]
    spread = 0.15 * (ranges.gamma[1] - ranges.gamma[0])
    return _optics(ranges, throw_ratio, (0, shift), distance_m, dice) | {
        "position_m": look_at_m + distance_m * toward,
        "look_at_m": look_at_m,
        "brightness": distance_m**2,
        "response": {
            "gamma": np.clip([gamma + spread * dice.between(-1, 1) for _ in "rgb"], *ranges.gamma)
        },
        "colour_mixing": leaks + np.diag(1 - leaks.sum(axis=1)),
        "black_level": dice.scale(*ranges.black_level),
        "pixel_gap": dice.between(*ranges.pixel_gap),
    }


def draw_camera(
    ranges: CameraRanges, subject: Subject, projector: Lens, coaxial: bool, dice: Dice
) -> Table:
    """A coaxial camera is given no pose: the setup gives it the projector's."""
    target_m = np.array(subject.target_m)
    pose = {} if coaxial else _beside(ranges, subject, projector, dice)
    position_m = pose.get("position_m", projector.position_m)
    frame = projector.to_world if coaxial else look_at(position_m, target_m, pose["up"])
    depth_m = (target_m - projector.position_m) @ projector.to_world[:, 2]
    corners = projector.directions(
        np.array([0, 1, 1, 0]) * projector.width_px, np.array([0, 0, 1, 1]) * projector.height_px
    )
    seen = (projector.position_m + depth_m * corners - position_m) @ frame
    distance_m = float((target_m - position_m) @ frame[:, 2])
    x, y = seen[:, :2].T / seen[:, 2].clip(0.2 * distance_m)
    middle = np.array([x.min() + x.max(), y.min() + y.max()]) / 2
    extent = np.array([np.ptp(x), np.ptp(y)])
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    shape = np.array([1, ranges.height_px / ranges.width_px])
    width = math.sqrt(area / dice.between(*ranges.fill) / shape[1])
    width = min(max(width, np.max(extent / shape) / _MARGIN), 1 / MIN_THROW_RATIO)
    slack = (_MARGIN * width * shape - extent).clip(0) / 2
    middle += slack * [dice.between(-0.5, 0.5), dice.between(-0.5, 0.5)]
    shift = (0.0, 0.0)
    if coaxial:
        shift = (middle[0] / width, -middle[1] / (width * shape[1]))
    else:
        pose["look_at_m"] = position_m + distance_m * frame @ (*middle, 1)
    bayer = dice.pick(("RGGB", "BGGR", "GRBG", "GBRG"))
    return (
        _optics(ranges, 1 / width, shift, distance_m, dice)
        | pose
        | {
            "response": {"gamma": dice.between(*ranges.gamma)},
            "blur_sigma_px": dice.between(*ranges.blur_sigma_px),
            "exposure_percentile": dice.between(*ranges.exposure_percentile),
            "white_balance": (
                dice.scale(*ranges.white_balance),
                1,
                dice.scale(*ranges.white_balance),
            ),
            "full_well_e": dice.scale(*ranges.full_well_e),
            "read_noise_e": dice.between(*ranges.read_noise_e),
            "bayer": bayer if dice.chance(ranges.bayer) else None,
        }
    )


def draw_ambient(ranges: AmbientRanges, subject: Subject, dice: Dice) -> Table:
    def light(brightness: float) -> Array:
        warmth = dice.between(-0.15, 0.35)
        return brightness * np.array([1 + warmth, 1, 1 - 1.3 * warmth])

    uniform, lamps = light(dice.scale(*ranges.uniform)), []
    for _ in range(dice.count(*ranges.lamps)):
        toward = _direction(dice.between(-1, 1) * subject.widest_deg, dice.between(25, 55))
        distance_m = _clear(subject.width_m * dice.between(1.5, 3), toward, subject)
        brightness = light(dice.scale(*ranges.lamp) * distance_m**2)
        lamps.append(
            {"position_m": subject.target_m + distance_m * toward, "brightness": brightness}
        )
    return {"uniform": uniform, "lamps": lamps}


def _beside(ranges: CameraRanges, subject: Subject, projector: Lens, dice: Dice) -> Table:
    """The camera's position and up."""
    offset_m = projector.position_m - subject.target_m
    away_m = float(np.linalg.norm(offset_m))
    yaw_deg = math.degrees(math.atan2(offset_m[0], offset_m[2]))
    pitch_deg = math.degrees(math.asin(offset_m[1] / away_m))
    apart_deg, climb_rad = dice.between(*ranges.angle_deg), dice.between(0, 0.7)
    across_deg = apart_deg * math.cos(climb_rad) * dice.sign()
    if abs(yaw_deg + across_deg) > min(subject.widest_deg, 30):
        across_deg = -math.copysign(across_deg, yaw_deg)
    yaw_deg = np.clip(yaw_deg + across_deg, -subject.widest_deg, subject.widest_deg)
    toward = _direction(yaw_deg, min(70, max(0, pitch_deg) + apart_deg * math.sin(climb_rad)))
    distance_m = _clear(
        max(away_m * dice.between(*ranges.distance), subject.width_m), toward, subject
    )
    roll_rad = math.radians(dice.between(*ranges.roll_deg))
    return {
        "position_m": subject.target_m + distance_m * toward,
        "up": look_at(toward, (0, 0, 0), _UP) @ (math.sin(roll_rad), -math.cos(roll_rad), 0),
    }


def _optics(
    ranges: DeviceRanges,
    throw_ratio: float,
    shift: tuple[float, float],
    distance_m: float,
    dice: Dice,
) -> Table:
    aspect = ranges.height_px / ranges.width_px
    corner = math.hypot(0.5 + abs(shift[0]), (0.5 + abs(shift[1])) * aspect) / throw_ratio
    amount = dice.between(*ranges.distortion)
    k1 = amount / corner**2
    p1, p2 = (0.05 * amount / corner * dice.between(-1, 1) for _ in range(2))
    return {
        "width_px": ranges.width_px,
        "height_px": ranges.height_px,
        "throw_ratio": throw_ratio,
        "lens_shift": shift,
        # With this k2, the radial polynomial never turns back.
        "distortion": (k1, 0.6 * k1**2, p1, p2),
        "aperture_radius_m": distance_m * dice.scale(*ranges.aperture),
        "focus_distance_m": distance_m * dice.scale(*ranges.focus),
        "vignetting": dice.between(*ranges.vignetting),
    }


def _clear(distance_m: float, toward: Array, subject: Subject) -> float:
    """This distance, or a greater one that is in front of the whole subject."""
    return max(distance_m, 1.3 * subject.reach_m / toward[2])


def _direction(yaw_deg: float, pitch_deg: float) -> Array:
    yaw, pitch = np.radians([yaw_deg, pitch_deg])
    return np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
