"""From a graph's episodes to a score for each of its edges."""

import torch
from torch_geometric.utils import scatter

from rage_lightning.rg.episodes import grow
from rage_lightning.rg.policy import State

DEBUG = None


def rank(graphs, episodes, loss, score, choose, max_nodes, omega):
    G, K = loss.shape
    arena = episodes.arena
    edge = graphs.edges_of(episodes.owner)
    mean = lambda v: scatter(v.float(), edge, dim_size=len(graphs.truth), reduce="mean")
    best = episodes.take(torch.arange(G) * K + loss.argmin(1))
    es = episodes.edge_step
    order = mean((es >= 0) * (1 - es / max_nodes))
    if DEBUG is not None:
        never = lambda l, n, e, s: choose(l, n, e, s).masked_fill(n < 0, -1e30)
        on, _ = grow(episodes, score, never, max_nodes)
        os_ = on.edge_step
        seeds = best.seeds
        logits, stop = score(
            State(
                torch.arange(len(graphs.x)),
                graphs.batch,
                seeds,
                best.step == 0,
                graphs.edge_index,
                torch.ones(G).long(),
            )
        )
        raw = logits
        logits = logits - scatter(logits, graphs.batch, reduce="max")[graphs.batch]
        w = (-loss / 0.1).softmax(1).flatten()[arena.edge_graph] * K
        d = graphs.distances(seeds, 20)
        DEBUG.append(
            dict(
                truth=graphs.truth,
                affm=logits[graphs.pairs].mean(0),
                affs=(raw - stop[graphs.batch])[graphs.pairs].amin(0),
                worder=mean(w * (es >= 0) * (1 - es / max_nodes)),
                n=graphs.edge_counts,
                best=(best.edge_step >= 0).float(),
                freq=mean(es >= 0),
                wfreq=mean(w * (es >= 0)),
                order=order,
                past=mean((os_ >= 0) * (1 - os_ / max_nodes)),
                aff=logits[graphs.pairs].amin(0),
                hop=-d[graphs.pairs].sum(0).float(),
                omega=(omega - scatter(omega, graphs.batch, reduce="max")[graphs.batch])[
                    graphs.pairs
                ].mean(0)
                if omega is not None
                else order * 0,
            )
        )
    return order, best.step
