"""Edge-weighted GNNs in which a weight of 0 is the same as deleting the edge."""

import pkgutil
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from rage_lightning.errors import InputError
from rage_lightning.nn.layers import Attend, Foreign, Linear, NormReLU, Propagate

BuiltIn = Literal["sum", "gcn", "gin", "gat"]
Backbone = str | type[nn.Module]


def _dense(inputs: int, width: int) -> list[nn.Module]:
    return [Linear(inputs, width, bias=False), NormReLU(width)]  # the norm would cancel a bias


def _convolution(inputs: int, width: int) -> list[nn.Module]:
    return [Propagate(), *_dense(inputs, width)]


def _gin(inputs: int, width: int) -> list[nn.Module]:
    return [*_convolution(inputs, width), *_dense(width, width)]


def _gat(inputs: int, width: int) -> list[nn.Module]:
    return [Linear(inputs, width, bias=False), Attend(width), NormReLU(width)]


# `sum` and `gcn` differ in their edge weights alone: see `message_weights`.
BUILT_IN: dict[str, Callable[[int, int], list[nn.Module]]] = {
    "sum": _convolution,
    "gcn": _convolution,
    "gin": _gin,
    "gat": _gat,
}


def backbone_name(backbone: Backbone) -> str:
    """A built-in name as it is, or a class's path."""
    if isinstance(backbone, str):
        return backbone.lower() if backbone.lower() in BUILT_IN else backbone
    return f"{backbone.__module__}.{backbone.__qualname__}"


def backbone_stages(backbone: Backbone, inputs: int, width: int, depth: int) -> list[nn.Module]:
    if layer := BUILT_IN.get(backbone_name(backbone)):
        return [stage for i in range(depth) for stage in layer(width if i else inputs, width)]
    network = _find_class(backbone)(inputs, width, depth)
    _check_obeys_weights(network, backbone_name(backbone), inputs, width)
    for module in network.modules():
        if isinstance(module, MessagePassing):
            module.explain = False  # PyG's mask arrives as edge weights, and must not act twice
    return [Foreign(network)]


def message_weights(name: str, edge_index: Tensor, z: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """The edge (E,) and self-loop (N,) weights. GCN's are D^-1/2 (Z * A + I) D^-1/2."""
    ones = z.new_ones(nodes)
    if name != "gcn":
        return z, ones
    source, target = edge_index
    scale = ones.index_add(0, target, z).rsqrt()
    return z * scale.index_select(0, source) * scale.index_select(0, target), scale * scale


def _find_class(backbone: Backbone) -> Any:
    try:
        return pkgutil.resolve_name(backbone) if isinstance(backbone, str) else backbone
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Unknown backbone {backbone!r} ({error}). Use one of {', '.join(BUILT_IN)}, "
            "or the path of an importable class, such as my_module.MyGNN."
        ) from error


@torch.no_grad()
def _check_obeys_weights(network: nn.Module, name: str, inputs: int, width: int) -> None:
    """Refuse a network for which weight 0 differs from deletion, on a small random graph."""
    x = torch.randn(6, inputs, generator=torch.Generator().manual_seed(0))
    pairs = torch.tensor([[0, 1, 2, 3, 4, 0, 1], [1, 2, 3, 4, 5, 2, 4]])
    edge_index = torch.cat([pairs, pairs.flip(0)], 1)
    weight = torch.tensor([1.0, 0.5, 0, 1, 0.3, 0, 1]).repeat(2)
    contract = "Its forward(x, edge_index, edge_weight) must return (nodes, hidden_channels)"
    network.eval()
    try:
        masked = network(x, edge_index, weight)
    except TypeError as error:
        raise InputError(f"Backbone {name} cannot be called ({error}). {contract}.") from error
    if masked.shape != (len(x), width):
        raise InputError(f"Backbone {name} returned shape {tuple(masked.shape)}. {contract}.")
    if torch.allclose(masked, network(x, edge_index, torch.ones_like(weight))):
        raise InputError(f"Backbone {name} ignores its edge weights. Multiply each message by one.")
    deleted = network(x, edge_index[:, weight > 0], weight[weight > 0])
    if not torch.allclose(masked, deleted, atol=1e-5):
        raise InputError(
            f"Backbone {name} still sees an edge of weight 0. Weight its degrees and attention too."
        )
    network.train()
