"""RAGE's Algorithm 1, written the usual way: PyG layers, and `higher` for the unrolled gradient.

It shares no code with the product. It is the tests' oracle and the benchmark's baseline.
"""

import higher
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Batch
from torch_geometric.nn import GCNConv, MessagePassing, global_max_pool
from torch_geometric.utils import add_self_loops, scatter, softmax


class SumConv(MessagePassing):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(aggr="add")
        self.nn: nn.Module = nn.Linear(inputs, width, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor, z: Tensor) -> Tensor:
        return self.nn(x + self.propagate(edge_index, x=x, z=z))

    def message(self, x_j: Tensor, z: Tensor) -> Tensor:
        return z[:, None] * x_j


class GINConv(SumConv):
    """PyG's own takes no edge weights."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width)
        self.nn = nn.Sequential(
            self.nn, nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, width, bias=False)
        )


class GATConv(MessagePassing):
    """PyG's own takes no edge weights. Here alpha_ij is proportional to z_ij exp(e_ij)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(aggr="add")
        self.lin = nn.Linear(inputs, width, bias=False)
        self.att = nn.ParameterList(torch.randn(1, width) / width**0.5 for _ in range(2))

    def forward(self, x: Tensor, edge_index: Tensor, z: Tensor) -> Tensor:
        x = self.lin(x)
        edge_index, z = add_self_loops(edge_index, z, 1.0, len(x))
        sent, received = ((x * att).sum(1, keepdim=True) for att in self.att)
        return self.propagate(edge_index, x=x, a=sent, b=received, z=z)

    def message(self, x_j: Tensor, a_j: Tensor, b_i: Tensor, z: Tensor, index: Tensor) -> Tensor:
        return softmax(F.leaky_relu(a_j + b_i, 0.2) + z[:, None].log(), index) * x_j


CONVS = {
    "gcn": lambda inputs, width: GCNConv(inputs, width, bias=False),
    "gat": GATConv,
    "gin": GINConv,
    "sum": SumConv,
}


class Layer(nn.Module):
    def __init__(self, backbone: str, inputs: int, width: int) -> None:
        super().__init__()
        self.conv, self.norm = CONVS[backbone](inputs, width), nn.BatchNorm1d(width)

    def forward(self, x: Tensor, edge_index: Tensor, z: Tensor) -> Tensor:
        return self.norm(self.conv(x, edge_index, z)).relu()


class Encoder(nn.Module):
    def __init__(self, backbone: str, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(backbone, size, width) for size in (inputs, width, width))

    def forward(self, x: Tensor, edge_index: Tensor, z: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, edge_index, z)
        return x


class Explainer(nn.Module):
    def __init__(self, inputs: int, width: int = 20) -> None:
        super().__init__()
        self.encoder = Encoder("gcn", inputs, width)
        self.mlp = nn.Sequential(nn.Linear(2 * width, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, batch: Batch) -> Tensor:
        h = self.encoder(batch.x, batch.edge_index, batch.x.new_ones(batch.num_edges))
        a, b = h[batch.edge_index[0]], h[batch.edge_index[1]]
        return self.mlp(torch.cat([torch.maximum(a, b), torch.minimum(a, b)], 1)).sigmoid()[:, 0]


class Predictor(nn.Module):
    """`gated` adds the default recipe's readout: gated nodes, and their sum beside the maximum."""

    def __init__(
        self, backbone: str, inputs: int, outputs: int, width: int = 20, gated: bool = False
    ) -> None:
        super().__init__()
        self.encoder, self.gated = Encoder(backbone, inputs, width), gated
        self.head = nn.Linear(width * (1 + gated), outputs)

    def forward(self, x: Tensor, edge_index: Tensor, z: Tensor, batch: Tensor) -> Tensor:
        h = self.encoder(x, edge_index, z)
        if not self.gated:
            return self.head(global_max_pool(h, batch))
        h = h * scatter(z, edge_index[1], dim_size=len(h), reduce="max")[:, None]
        return self.head(torch.cat([global_max_pool(h, batch), scatter(h, batch).log1p()], 1))


def outer_loss(
    explainer: Explainer,
    predictor: Predictor,
    batch: Batch,
    steps: int = 20,
    optimizer: type[torch.optim.Optimizer] = torch.optim.Adam,
    lr: float = 1e-3,
    l2: float = 1e-3,
    l1: float = 1e-3,
) -> Tensor:
    """Lines 2 to 12. The batch's first half is the training set and the rest the support set."""
    z, cut = explainer(batch), (batch.num_graphs + 1) // 2
    nodes = int(batch.ptr[cut])
    in_train = batch.edge_index[0] < nodes
    train = batch.x[:nodes], batch.edge_index[:, in_train], z[in_train], batch.batch[:nodes]
    support = (
        batch.x[nodes:],
        batch.edge_index[:, ~in_train] - nodes,
        z[~in_train],
        batch.batch[nodes:] - cut,
    )
    loss = F.mse_loss if batch.y.is_floating_point() else F.cross_entropy
    inner = optimizer(predictor.parameters(), lr=lr, weight_decay=l2)  # type: ignore[call-arg]
    with higher.innerloop_ctx(predictor, inner) as (unrolled, differentiable):
        for _ in range(steps):
            differentiable.step(loss(unrolled(*train), batch.y[:cut]))
        return loss(unrolled(*support), batch.y[cut:]) + l1 * z.mean()
