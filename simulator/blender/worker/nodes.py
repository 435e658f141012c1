"""Building shader node trees, and the images that they read."""

from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.simulator.blender.worker.formula import Term

_OPERATIONS = {"+": "ADD", "-": "SUBTRACT", "*": "MULTIPLY", "/": "DIVIDE"}
_COLUMN_LENGTH, _SPACING = 8, 260


class Graph:
    """Fills a node tree, which it empties first."""

    def __init__(self, tree: Any) -> None:
        tree.nodes.clear()
        self._tree = tree

    def node(self, kind: str, inputs: dict[str | int, Any] | None = None, **settings: Any) -> Any:
        """A new ``ShaderNode<kind>``. An input is a constant, a socket, a ``Term`` or a node."""
        column, row = divmod(len(self._tree.nodes), _COLUMN_LENGTH)
        node = self._tree.nodes.new(f"ShaderNode{kind}")
        node.location = (column * _SPACING, -row * _SPACING)
        for name, value in settings.items():
            setattr(node, name, value)
        for key, value in (inputs or {}).items():
            if isinstance(value, Term):
                value = value.handle
            if isinstance(value, bpy.types.Node):
                value = value.outputs[0]
            if isinstance(value, bpy.types.NodeSocket):
                self._tree.links.new(value, node.inputs[key])
            else:
                node.inputs[key].default_value = value
        return node

    def math(self, operation: str, *operands: Any) -> Term:
        return self.term(self.node("Math", dict(enumerate(operands)), operation=operation))

    def term(self, socket: Any) -> Term:
        """A scalar output, on which Python's arithmetic adds nodes."""
        return Term(socket, lambda symbol, *pair: self.math(_OPERATIONS[symbol], *pair).handle)

    def components(self, vector: Any) -> list[Term]:
        return [self.term(socket) for socket in self.node("SeparateXYZ", {0: vector}).outputs]


def new_image(name: str, linear: NDArray[np.floating]) -> Any:
    """A float image from ``(H, W, 3)`` values, top row first."""
    height, width, _ = linear.shape
    image = bpy.data.images.new(name, width, height, float_buffer=True, is_data=True)
    rgba = np.ones((height, width, 4), np.float32)
    rgba[..., :3] = linear[::-1]
    image.pixels.foreach_set(rgba.ravel())
    return image


def pixels(image: Any) -> NDArray[np.float32]:
    """``(H, W, channels)``, top row first. An 8-bit image's values are still encoded."""
    width, height = image.size
    values = np.empty(height * width * image.channels, np.float32)
    image.pixels.foreach_get(values)
    return values.reshape(height, width, image.channels)[::-1]
