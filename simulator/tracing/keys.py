"""The 63-bit keys under which kernels sum light. The same code packs Dr.Jit and NumPy integers.

A *node* is (camera cell, patch, lobe). The *patch* is a hash of the part, the rough direction of
its normal and its rough depth, so that different surfaces within a cell are never pooled.
"""

from typing import Any

CELL_BITS, PATCH_BITS, LOBE_BITS, PART_BITS = 25, 10, 2, 24
NODE_BITS = CELL_BITS + PATCH_BITS + LOBE_BITS


def _split(key: Any, low_bits: int) -> tuple[Any, Any]:
    return key >> low_bits, key & (2**low_bits - 1)


def node(cell: Any, patch: Any, lobe: Any) -> Any:
    return (cell << PATCH_BITS | patch) << LOBE_BITS | lobe


def split_node(key: Any) -> tuple[Any, Any, Any]:
    rest, lobe = _split(key, LOBE_BITS)
    return *_split(rest, PATCH_BITS), lobe


def link(receiver: Any, source: Any) -> Any:
    """From the projector's cell ``source`` to a camera pixel, or to a ``layered`` node."""
    return receiver << CELL_BITS | source


def split_link(key: Any) -> tuple[Any, Any]:
    return _split(key, CELL_BITS)


def layered(subsurface: Any, node_key: Any) -> Any:
    return subsurface << NODE_BITS | node_key


def split_layered(key: Any) -> tuple[Any, Any]:
    return _split(key, NODE_BITS)


def fragment(pixel: Any, patch: Any, part: Any) -> Any:
    """The piece of one patch that one pixel sees."""
    return (pixel << PATCH_BITS | patch) << PART_BITS | part


def split_fragment(key: Any) -> tuple[Any, Any, Any]:
    rest, part = _split(key, PART_BITS)
    return *_split(rest, PATCH_BITS), part
