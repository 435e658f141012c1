"""OBJ and MTL text rewritten without the valid forms that trimesh would misread without a word."""

import re

import numpy as np

from procam.simulator.scene.triangles import Array

_RELATIVE_OR_POLYGON = re.compile(r"^f (?:.*-|(?:\S+ +){4}\S)", re.MULTILINE)
# A # that runs on is part of the name, as in 3ds Max's "Material #25".
_COMMENT_AFTER_NAME = re.compile(r"\s+#(?:\s.*)?$")
_CLUTTER = re.compile(r"\n *((?:usemtl|mtllib) [^\n]*)|\n +| +#[^\n]*")
_LISTS = ("v", "vt", "vn")


def plain_obj(text: str) -> str:
    """No tabs, indents, trailing comments, relative indices or faces of over four corners."""
    text = re.sub(r"\r\n?", "\n", text).replace("\\\n", " ").replace("\t", " ")
    text = _CLUTTER.sub(
        lambda found: found[0][0] + _COMMENT_AFTER_NAME.sub("", found[1] or ""), "\n" + text
    )
    if not _RELATIVE_OR_POLYGON.search(text):
        return text
    seen: dict[str, list[str]] = {keyword: [] for keyword in _LISTS}
    lines = []
    for line in text.split("\n"):
        keyword, _, rest = line.partition(" ")
        if keyword in seen:
            seen[keyword].append(rest)
        lines += _faces(rest.split(), seen) if keyword == "f" else [line]
    return "\n".join(lines)


def plain_mtl(text: str) -> str:
    """Only names, diffuse textures and diffuse colours, each colour as three numbers.

    At one line that it cannot read, such as ``Ks 0``, trimesh drops every material of the file.
    """
    lines = []
    for line in text.splitlines():
        keyword, *values = line.partition("#")[0].split() or [""]
        if keyword.lower() == "kd":
            lines.append(" ".join(["Kd", *(values * 3)[:3]]))
        elif keyword.lower() in ("newmtl", "map_kd"):
            lines.append(_COMMENT_AFTER_NAME.sub("", line))
    return "\n".join(lines)


def _faces(corners: list[str], seen: dict[str, list[str]]) -> list[str]:
    corners = [
        "/".join(
            str(len(seen[keyword]) + 1 + int(index)) if index.startswith("-") else index
            for index, keyword in zip(corner.split("/"), _LISTS, strict=False)
        )
        for corner in corners
    ]
    if len(corners) <= 4:
        return [f"f {' '.join(corners)}"]
    points = [seen["v"][int(corner.partition("/")[0]) - 1].split()[:3] for corner in corners]
    return [f"f {' '.join(corners[i] for i in ear)}" for ear in _ears(np.array(points, float))]


def _ears(points: Array) -> list[list[int]]:
    """Triangles that cover a polygon, which may be concave."""
    points = points - points.mean(axis=0)
    normal = np.cross(points, np.roll(points, -1, axis=0)).sum(axis=0)
    left, ears, misses = list(range(len(points))), [], 0
    while len(left) > 2:
        ear = points[left[:3]]
        inward = np.cross(normal, np.roll(ear, -1, axis=0) - ear)
        others = np.einsum("nci,ci->nc", points[left[3:], None] - ear, inward)
        clear = inward[0] @ (ear[2] - ear[0]) > 0 and not (others >= 0).all(axis=1).any()
        # A polygon that crosses itself runs out of ears, and then any corner will do.
        if clear or misses > len(left):
            ears.append(left[:3])
            del left[1]
            misses = 0
        else:
            left.append(left.pop(0))
            misses += 1
    return ears
