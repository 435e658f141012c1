"""From the kernels' sums to the operator, its ambient image and its noise."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.simulator.light import Layers
from procam.simulator.setup import Setup
from procam.simulator.sparse import SparseMap
from procam.simulator.tracing import keys
from procam.simulator.tracing.nodes import Nodes, sparse_map
from procam.simulator.tracing.sums import Sums
from procam.simulator.transport import Transport


def assemble(
    setup: Setup,
    nodes: Nodes,
    direct: Sums,
    pooled: Sums,
    direct_ambient: Sums,
    pooled_ambient: Sums,
) -> tuple[Transport, Layers]:
    """The operator, and one draw of its error under full white."""
    brightness = np.float32(setup.projector.brightness)
    shape = (3, setup.camera.height_px, setup.camera.width_px)
    pixel_count, node_count = shape[1] * shape[2], len(nodes.keys)

    def locate(node_keys: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Each key's node, and what turns its sum into a mean in the setup's units."""
        node = np.searchsorted(nodes.keys, node_keys).clip(max=node_count - 1)
        # Paths from the projector can reach a sliver of surface that no camera path met.
        return node, (nodes.keys[node] == node_keys) * brightness / nodes.area_px[node]

    def unpooled(at_nodes: Tensor) -> Tensor:
        return nodes.unpooling(at_nodes.expand(3, -1)[..., None]).view(shape)

    pixel, source = keys.split_link(direct.keys)
    direct_links, direct_noise = _links(pixel, source, direct.values, brightness, pixel_count)

    matrices, noises = [], []
    first_subsurface = int(np.searchsorted(pooled.keys, keys.link(keys.layered(1, 0), 0)))
    for layer in map(pooled.where, (slice(first_subsurface), slice(first_subsurface, None))):
        layered, source = keys.split_link(layer.keys)
        node, scale = locate(keys.split_layered(layered)[1])
        matrix, noise = _links(node, source, layer.values, scale, node_count)
        matrices.append(matrix)
        noises.append(unpooled(noise))

    at_pixels = _sums(direct_ambient.keys, direct_ambient.values * brightness, pixel_count)
    node, scale = locate(pooled_ambient.keys)
    at_nodes = _sums(node, pooled_ambient.values * scale[:, None], node_count)
    reflectance = nodes.unpooling.steps[0](torch.ones(3, node_count, 1)).view(shape)
    unobstructed = reflectance * torch.tensor(setup.ambient.uniform).view(3, 1, 1)
    ambient = (at_pixels[:3].view(shape) + unpooled(at_nodes[:3]) + unobstructed).clamp(min=0)

    interreflection, subsurface = matrices
    error = Layers(
        direct_noise.view(shape[1:]).expand(shape),
        noises[0],
        noises[1],
        at_pixels[3].view(shape[1:]) + unpooled(at_nodes[3]),
    )
    transport = Transport(direct_links, interreflection, subsurface, nodes.unpooling, ambient)
    return transport, error.map(lambda layer: layer[None])


def _links(
    receiver: NDArray[np.integer],
    source: NDArray[np.integer],
    light: NDArray[np.float32],
    scale: NDArray[np.float32] | np.float32,
    receiver_count: int,
) -> tuple[SparseMap, Tensor]:
    """The matrix of the RGB channels, and the row sums of the noise channel."""
    matrix = sparse_map(receiver, source, light[:, :3], receiver_count)
    matrix.weights *= torch.as_tensor(scale)
    return matrix, _sums(receiver, (light[:, 3] * scale)[:, None], receiver_count)[0]


def _sums(receiver: NDArray[np.integer], light: NDArray[np.float32], count: int) -> Tensor:
    channels = [np.bincount(receiver, channel, count) for channel in light.T]
    return torch.from_numpy(np.stack(channels)).float()
