"""Growing many subgraphs at once, one node per step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import mix, uniform
from rage_lightning.rg.policy import State

Scorer = Callable[[State], tuple[Tensor, Tensor]]
# From the actions' logits, their nodes in the arena (-1 for STOP), their episodes and the sizes of
# these, to keys. Each episode takes its action with the highest key.
Chooser = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


@dataclass
class Episodes:
    """B subgraphs. The arena holds a bare copy of a graph for each; its `origin` leads back."""

    arena: Graphs
    owner: Tensor  # (B,) the graph that is explained
    step: Tensor  # (arena nodes,) when the node joined, or -1

    @classmethod
    def start(cls, graphs: Graphs, seeds: Tensor) -> "Episodes":
        """One episode from each of the given nodes."""
        owner = graphs.batch[seeds]
        arena = bare(graphs).take(owner)
        step = torch.full_like(arena.origin, -1)
        return cls(arena, owner, step.index_fill_(0, arena.node_ptr[:-1] + graphs.local_node[seeds], 0))

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def seeds(self) -> Tensor:
        """(B,) in the arena."""
        return (self.step == 0).nonzero()[:, 0]

    @cached_property
    def sizes(self) -> Tensor:
        return self.arena.batch[self.step >= 0].bincount(minlength=len(self))

    @cached_property
    def edge_step(self) -> Tensor:
        """When the later end of each arena edge joined, or -1. The subgraphs are node-induced."""
        low, high = (self.step.index_select(0, end) for end in self.arena.pairs)
        return torch.maximum(low, high).masked_fill_(torch.minimum(low, high) < 0, -1)

    def take(self, index: Tensor) -> "Episodes":
        return Episodes(self.arena.take(index), self.owner[index], self.step[self.arena.nodes_of(index)])

    def fragments(self, graphs: Graphs) -> Graphs:
        """Each subgraph alone, with its features."""
        alone = self.arena.part(self.edge_step >= 0, self.step >= 0)
        return alone.with_(x=graphs.x.index_select(0, alone.origin))

    def cut(self, sizes: Tensor) -> "Episodes":
        """The first so many nodes of each."""
        return Episodes(
            self.arena, self.owner, self.step.masked_fill(self.step >= sizes[self.arena.batch], -1)
        )


def bare(graphs: Graphs) -> Graphs:
    """Without features, which need not be copied for each episode."""
    origin = torch.arange(len(graphs.x), device=graphs.x.device)
    return graphs.with_(x=graphs.x[:, :0], origin=origin, node_number=None)


@dataclass
class Decisions:
    """One entry for each action taken, STOP included."""

    episode: Tensor
    size: Tensor  # of the subgraph before the action
    log_probability: Tensor
    entropy: Tensor


def gumbel(draws: Tensor) -> Tensor:
    """Gumbel noise from uniform draws. The argmax of logits plus it is a sample of their softmax."""
    return -draws.log().neg().log()


def sampling(episodes: Episodes, keys: Tensor, temperature: Tensor | float = 1.0) -> Chooser:
    """The Gumbel-max draw. Its noise depends on an episode's key (B,), and not on the batch."""
    local = torch.nn.functional.pad(episodes.arena.local_node, (0, 1), value=-1)
    scale = torch.as_tensor(temperature, device=keys.device).expand(len(keys))

    def choose(logits: Tensor, node: Tensor, episode: Tensor, size: Tensor) -> Tensor:
        noise = uniform(mix(keys[episode]) + size, local[node])
        return logits + scale[episode] * gumbel(noise)

    return choose


def argmax_by(keys: Tensor, group: Tensor, groups: int) -> Tensor:
    """The position of each group's highest key; the first, if several tie."""
    is_top = keys == scatter(keys, group, dim_size=groups, reduce="max")[group]
    position = torch.arange(len(keys), device=keys.device).masked_fill_(~is_top, len(keys) - 1)
    return scatter(position, group, dim_size=groups, reduce="min")


def grow(episodes: Episodes, score: Scorer, choose: Chooser, max_nodes: int) -> tuple[Episodes, Decisions]:
    """Continue each episode until it stops, has no boundary left, or reaches `max_nodes`.

    An episode of one node may not stop: an explanation has at least one edge if the graph does.
    """
    arena, step, size = episodes.arena, episodes.step.clone(), episodes.sizes.clone()
    alive, (low, high), taken = size < max_nodes, arena.pairs, []
    growing, seeds = torch.arange(len(episodes), device=step.device), arena.origin[episodes.seeds]
    while alive.any():
        if not alive[growing].all():
            growing, ongoing = alive.nonzero()[:, 0], alive[arena.batch[low]]
            low, high = low[ongoing], high[ongoing]
        inside = (step >= 0) & alive[arena.batch]
        view, touching = inside.clone(), inside.index_select(0, low) ^ inside.index_select(0, high)
        view[low[touching]] = view[high[touching]] = True
        nodes, among = view.nonzero()[:, 0], view.index_select(0, low) & view.index_select(0, high)
        pairs = (view.cumsum(0) - 1)[torch.stack([low[among], high[among]])]
        episode = (alive.cumsum(0) - 1)[arena.batch[nodes]]
        state = State(
            arena.origin[nodes],
            episode,
            seeds[growing],
            inside[nodes],
            torch.cat([pairs, pairs.flip(0)], 1),
            size[growing],
        )
        node_logits, stop_logits = score(state)

        boundary, count = (~state.inside).nonzero()[:, 0], len(growing)
        has_boundary = torch.zeros_like(growing, dtype=torch.bool).index_fill_(0, episode[boundary], True)
        may_stop = ((state.size > 1) | ~has_boundary).nonzero()[:, 0]
        logits = torch.cat([node_logits[boundary], stop_logits[may_stop]])
        action = torch.cat([nodes[boundary], torch.full_like(may_stop, -1)])
        group = torch.cat([episode[boundary], may_stop])
        picked = argmax_by(choose(logits.detach(), action, growing[group], state.size[group]), group, count)
        shifted = logits - scatter(logits.detach(), group, dim_size=count, reduce="max")[group]
        log_p = shifted - scatter(shifted.exp(), group, dim_size=count).log()[group]
        taken.append(
            (growing, state.size, log_p[picked], -scatter(log_p.exp() * log_p, group, dim_size=count))
        )

        added = action[picked]
        step[added[added >= 0]] = state.size[added >= 0]
        size[growing] += added >= 0
        alive[growing] = (added >= 0) & (size[growing] < max_nodes)
    nothing = growing[:0], growing[:0], step[:0].float(), step[:0].float()
    return Episodes(arena, episodes.owner, step), Decisions(
        *map(torch.cat, zip(nothing, *taken, strict=True))
    )
