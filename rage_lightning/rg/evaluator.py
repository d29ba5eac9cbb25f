"""H(Y | S), the paper's objective, estimated without trusting the target's verdict on a fragment.

A graph classifier has never seen a fragment, and answers it by artefacts: cutting any edge of a
BA-2motifs tree moves its output further than removing the motif does. So a small head learns what
the target predicts for a whole graph from how it embeds a fragment of that graph. It sees only
random fragments and is then frozen, so the policy cannot agree on a code with it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.layers import max_and_sum
from rage_lightning.rg.episodes import Episodes, grow, sampling
from rage_lightning.rg.policy import State

WIDTH = 64
RING_PREFERENCE = 4.0


class Evaluator(nn.Module):
    """Fragments and the target's standardised embeddings of them (N, D) to (G, targets, width)."""

    def __init__(self, embedding_width: int, targets: int, width: int) -> None:
        super().__init__()
        self.shape = targets, width
        self.nodes = nn.Sequential(
            nn.Linear(embedding_width + 1, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )
        self.head = nn.Sequential(
            nn.Linear(2 * WIDTH + 1, WIDTH), nn.ReLU(), nn.Linear(WIDTH, targets * width)
        )

    def forward(self, fragments: Graphs, embedding: Tensor) -> Tensor:
        degree = fragments.pairs.flatten().bincount(minlength=len(embedding))
        h = self.nodes(torch.cat([embedding, degree.log1p()[:, None]], 1))
        rings = (fragments.edge_counts - fragments.node_counts + 1).clamp(min=0).log1p()
        pooled = max_and_sum(h, fragments.batch, len(fragments))
        return self.head(torch.cat([pooled, rings[:, None]], 1)).view(-1, *self.shape)


def evaluator_loss(guess: Tensor, goal: Tensor) -> Tensor:
    """(G,) against the target's predicted class, or against its standardised value."""
    if goal.size(-1) == 1:
        return (guess - goal).square().mean((1, 2))
    return F.cross_entropy(guess.transpose(1, 2), goal.argmax(-1), reduction="none").mean(1)


def random_fragments(graphs: Graphs, count: int, max_nodes: int) -> Episodes:
    """`count` connected subgraphs of each graph, of any size. Growth prefers to close rings."""
    owner = torch.arange(len(graphs), device=graphs.x.device).repeat_interleave(count)
    place = (torch.rand_like(owner, dtype=torch.double) * graphs.node_counts[owner]).long()
    start = Episodes.start(graphs, graphs.node_ptr[owner] + place)

    def score(state: State) -> tuple[Tensor, Tensor]:
        source, target = state.edge_index
        links = scatter(state.inside[source].float(), target, dim_size=len(state.node))
        return RING_PREFERENCE * links, torch.full_like(state.size, -100, dtype=links.dtype)

    grown, _ = grow(start, score, sampling(start, torch.randint_like(owner, 2**40)), max_nodes)
    sizes = 1 + torch.rand_like(owner, dtype=torch.float) ** 1.5 * grown.sizes
    return grown.cut(sizes.long().clamp(min=2))
