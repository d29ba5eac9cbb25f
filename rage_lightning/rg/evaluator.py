"""H(Y | S), the paper's objective, estimated without trusting the target's verdict on a fragment.

A graph classifier has never seen a fragment, and answers it by artefacts: cutting any edge of a
BA-2motifs tree moves its output further than removing the motif does. So a small head learns what
the target predicts for a whole graph from how it embeds a fragment of that graph. It sees only
random fragments and is then frozen, so the policy cannot agree on a code with it.
"""

import math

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
LARGEST_WEIGHT = 5  # of a rare class


class Evaluator(nn.Module):
    """Fragments and the target's standardised embeddings of them (N, D) to (G, targets, width)."""

    def __init__(self, embedding_width: int, targets: int, width: int) -> None:
        super().__init__()
        self.shape = targets, width
        self.usual, self.spread = nn.Buffer(torch.zeros(targets, width)), nn.Buffer(torch.ones(targets, 1))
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

    def calibrate(self, out: Tensor) -> None:
        """From a sample of the target's outputs: the share of each class, or the values' mean and spread."""
        if out.size(-1) == 1:
            spread, usual = torch.std_mean(out, 0, correction=0)
            self.spread.copy_(spread + 1e-12)
        else:
            usual = F.one_hot(out.argmax(-1), out.size(-1)).to(out).mean(0)
        self.usual.copy_(usual)

    @property
    def can_learn(self) -> bool:
        """It cannot if the target gives every instance the same class."""
        return self.shape[1] == 1 or bool((self.usual.amax(-1) < 1).any())

    def loss(self, guess: Tensor, goal: Tensor) -> Tensor:
        """(G,) against the target's value or predicted class, in units in which a blind guess scores 1.

        Classes count alike, or a policy would settle for fragments that suggest the commonest one.
        """
        if goal.size(-1) == 1:
            return (guess - (goal - self.usual) / self.spread).square().mean((1, 2))
        chosen, classes = goal.argmax(-1), goal.size(-1)
        share = self.usual.expand_as(goal).gather(-1, chosen[..., None])[..., 0]
        surprise = F.cross_entropy(guess.transpose(1, 2), chosen, reduction="none")
        return (surprise / (classes * share).clamp(min=1 / LARGEST_WEIGHT)).mean(1) / math.log(classes)


def random_fragments(graphs: Graphs, count: int = 4, max_nodes: int = 12) -> Episodes:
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
