"""RG-Explainer's defaults on the six published GNNs, through the public API.

python -m benchmarks.rg_published DATA_FOLDER [--only NAME ...] [--seeds N]
"""

import argparse
import time
from pathlib import Path

import networkx as nx
import pandas as pd
import torch
from lightning import seed_everything
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.explain import Explanation

from benchmarks import published
from benchmarks.measuring import quiet_trainer
from rage_lightning import GraphDataModule, NodeDataModule, RGExplainer

FIRST_COMMUNITY = 700  # nodes


def hop_scores(explanation: Explanation) -> Tensor:
    """The control that needs no learning: nearer edges first."""
    hops = nx.shortest_path_length(nx.Graph(explanation.edge_index.T.tolist()), explanation.centre)
    return -torch.tensor([hops[node] for node in range(len(hops))])[explanation.edge_index].sum(0).float()


def narrowed(name: str, explanation: Explanation, truth: Tensor) -> Tensor:
    """The edges that the paper scores: within the first community, and of mutagens with one group."""
    if name == "ba_community":
        inside = (explanation.node_id[explanation.edge_index] < FIRST_COMMUNITY).all(0)
        graph = nx.Graph(explanation.edge_index[:, inside].T.tolist())
        ball = torch.tensor(list(nx.single_source_shortest_path_length(graph, explanation.centre, 3)))
        return torch.isin(explanation.edge_index, ball).all(0)
    return torch.full_like(truth, name != "mutagenicity" or bool(truth.sum() == 4))


def trial(folder: Path, name: str, seed: int) -> dict[str, float]:
    seed_everything(seed, verbose=False)
    model, on_nodes = RGExplainer(target=published.load_model(folder, name)), name in published.NODE_SETS
    if on_nodes:
        graph, index = published.load_nodes(folder, name)
        data, given = NodeDataModule(graph, instances=index), (graph, index)
    else:
        graphs, explained = published.load_graphs(folder, name)
        data, given = GraphDataModule(graphs), (explained,)
    started = time.perf_counter()
    quiet_trainer(model.default_epochs).fit(model, data)
    seconds, found = time.perf_counter() - started, model.explain(*given)
    truths = [graph.edge_mask[e.edge_id] for e in found] if on_nodes else [g.edge_mask for g in explained]
    pairs = list(zip(found, truths, strict=True))
    truth, kept = torch.cat(truths), torch.cat([narrowed(name, *pair) for pair in pairs])
    scored = torch.cat([e.edge_index[0] != e.edge_index[1] for e in found])
    ours = torch.cat([e.edge_mask for e in found])

    def auc(score: Tensor, among: Tensor = kept) -> float:
        return roc_auc_score(truth[among & scored], score[among & scored])

    row = {
        "paper's protocol": auc(ours),
        "full protocol": auc(ours, scored),
        "random": auc(torch.rand_like(ours)),
    }
    if on_nodes:
        row["hop distance"] = auc(torch.cat(list(map(hop_scores, found))))
    else:
        row["seed in motif"] = sum(bool((e.step[e.edge_index[0, t]] == 0).any()) for e, t in pairs) / len(
            pairs
        )
    return row | {"nodes": sum(int(e.step.max()) + 1 for e in found) / len(found), "fit, s": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds pgexplainer/ and tu/Mutagenicity/")
    parser.add_argument("--only", nargs="+", default=[*published.NODE_SETS, *published.GRAPH_SETS])
    parser.add_argument("--seeds", type=int, help="default: 10, and 5 on Mutagenicity")
    options = parser.parse_args()
    for name in options.only:
        seeds = range(options.seeds or (5 if name == "mutagenicity" else 10))
        rows = pd.DataFrame(trial(options.folder, name, seed) for seed in seeds)
        print(
            name,
            *(f"{key}: {own.mean():.3f} ± {own.std(ddof=0):.3f}" for key, own in rows.items()),
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
