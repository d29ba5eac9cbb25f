"""Whole networks: a backbone, followed by a graph readout or by edge representations."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import MessagePassing

from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError
from rage_lightning.nn.backbones import Backbone, backbone_name, backbone_stages, message_weights
from rage_lightning.nn.layers import Linear, Pool, Propagate, Wiring
from rage_lightning.nn.stack import Stack

Readout = Literal["max", "max_sum"]


class Network(nn.Module):
    """A backbone and the stages after it, as one stack."""

    def __init__(
        self, backbone: Backbone, inputs: int, width: int, depth: int, tail: Iterable[nn.Module]
    ) -> None:
        super().__init__()
        self.backbone = backbone_name(backbone)
        stages = backbone_stages(backbone, inputs, width, depth)
        # The first aggregation has no parameters, so it belongs to `wire`.
        first = isinstance(stages[0], Propagate)
        self.aggregation = Stack(stages[:1]) if first else None
        self.stack = Stack([*stages[first:], *tail])

    def wire(
        self, x: Tensor, edge_index: Tensor, z: Tensor, edge_attr: Tensor | None
    ) -> tuple[Tensor, Wiring]:
        """The stack's inputs for edge weights z (E,): all that no parameter affects.

        Edge features (E, F) enter as a weighted sum at each node, so they vanish with their edge.
        """
        # The compiled passes trust these sizes and indices.
        if z.shape != edge_index.shape[1:] or not _in_range(edge_index, len(x)):
            raise InputError("edge_index must hold node numbers, and each edge needs one weight.")
        if edge_attr is not None and edge_attr.size(1):
            summed = x.new_zeros(len(x), edge_attr.size(1))
            x = torch.cat([x, summed.index_add(0, edge_index[1], edge_attr * z[:, None])], 1)
        weight, loop = message_weights(self.backbone, edge_index, z, len(x))
        unused = x.new_empty(0)
        wiring = Wiring(edge_index, weight, loop, unused, edge_index.new_empty(0), unused)
        return x if self.aggregation is None else self.aggregation(x, wiring), wiring


class Encoder(Network):
    """A backbone alone: packed graphs, and on request a weight (E,) for each edge, to vectors (N, width)."""

    def __init__(
        self, backbone: Backbone, inputs: int, width: int, depth: int, tail: Iterable[nn.Module] = ()
    ) -> None:
        super().__init__(backbone, inputs, width, depth, tail)

    def forward(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return self.stack(
            *self.wire(graphs.x, graphs.edge_index, _directed(graphs, weight), graphs.edge_attr)
        )


def _directed(graphs: Graphs, weight: Tensor | None) -> Tensor:
    return graphs.x.new_ones(2 * len(graphs.truth)) if weight is None else weight.repeat(2)


def _in_range(index: Tensor, limit: int) -> bool:
    if not index.is_cpu or not index.numel():
        return True  # a GPU checks for itself, and asking would make the host wait
    low, high = index.aminmax()
    return int(low) >= 0 and int(high) < limit


class PyGPort(MessagePassing):
    """Where PyG's explainers set their edge mask and read the node embeddings."""

    def masked(self, z: Tensor) -> Tensor:
        return self.explain_message(z[:, None], None)[:, 0] if self.explain else z

    @property
    def is_watched(self) -> bool:
        return bool(self._forward_hooks)

    def forward(self, h: Tensor) -> Tensor:
        return h


class GraphPredictor(Network):
    """RAGE 2.2.2: MLP(POOL(GNN(Z * A, X))), with outputs of shape (graphs, outputs).

    With `gated`, a node enters the readout times its largest incident weight. A node that has no
    edges in the input enters in full.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        backbone: Backbone = "gcn",
        width: int = 20,
        depth: int = 3,
        readout: Readout = "max",
        gated: bool = False,
        dropout: float = 0.0,
    ) -> None:
        with_sum = readout == "max_sum"
        self.pooled_width, self.gated, self.dropout = width * (1 + with_sum), gated, dropout
        head = Pool(with_sum), Linear(self.pooled_width, outputs)
        super().__init__(backbone, inputs, width, depth, head)
        self.port = PyGPort()

    def reset_parameters(self) -> None:
        for module in self.stack.modules():
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()  # type: ignore[operator]

    def prepare(
        self, x: Tensor, edge_index: Tensor, z: Tensor, edge_attr: Tensor | None, batch: Tensor, graphs: int
    ) -> tuple[Tensor, Wiring]:
        """`wire`, completed for the readout."""
        if len(batch) != len(x) or not _in_range(batch, graphs):
            raise InputError("batch must give each node the number of its graph.")
        h, wiring = self.wire(x, edge_index, z, edge_attr)
        gate = largest_incident(edge_index, z, len(x)) if self.gated else x.new_ones(len(x))
        keep = F.dropout(x.new_ones(graphs, self.pooled_width), self.dropout, self.training)
        return h, wiring._replace(gate=gate, batch=batch, keep=keep)

    def weighted(self, graphs: Graphs, z: Tensor | None = None) -> tuple[Tensor, Wiring]:
        """The stack's inputs for A_Z = Z * A, given one influence (E,) per undirected edge."""
        return self.prepare(
            graphs.x, graphs.edge_index, _directed(graphs, z), graphs.edge_attr, graphs.batch, len(graphs)
        )

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        batch = edge_index.new_zeros(len(x)) if batch is None else batch
        z = self.port.masked(x.new_ones(edge_index.size(1)) if edge_weight is None else edge_weight)
        return self.read_out(*self.prepare(x, edge_index, z, edge_attr, batch, int(batch.max()) + 1))

    def embed(self, h: Tensor, wiring: Wiring) -> Tensor:
        """The node vectors that are pooled."""
        for stage in takewhile(lambda stage: not isinstance(stage, Pool), self.stack):
            h = stage(h, wiring)
        return h

    def read_out(self, h: Tensor, wiring: Wiring) -> Tensor:
        if not self.port.is_watched:
            return self.stack(h, wiring)
        for stage in self.stack:
            h = stage(self.port(h) if isinstance(stage, Pool) else h, wiring)
        return h


def largest_incident(edge_index: Tensor, z: Tensor, nodes: int) -> Tensor:
    """Each node's largest incident weight, and 1 for a node without edges."""
    return z.new_ones(nodes).scatter_reduce(0, edge_index[1], z, "amax", include_self=False)


def node_influence(graphs: Graphs, influence: Tensor) -> Tensor:
    """(N,) from an influence (E,) on each undirected edge."""
    return largest_incident(graphs.edge_index, influence.repeat(2), len(graphs.x))
