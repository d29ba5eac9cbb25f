"""Does the prediction rest on the edges that the explanation ranks first?"""

from collections.abc import Callable

import torch
from torch import Tensor

from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import uniform
from rage_lightning.data.labels import Labels
from rage_lightning.evaluation.scores import Scores, prediction_scores

TOP_SHARE = 0.2
FLAT_SPREAD = 0.01


def shuffled_edges(graphs: Graphs) -> Tensor:
    """A random order of the edges, which for each graph is the same in any batch."""
    return uniform(graphs.rows[graphs.edge_graph], graphs.local_edge).argsort(stable=True)


def share_of_edges(graphs: Graphs, share: float) -> Tensor:
    return (graphs.edge_counts * share - 1e-4).ceil()


def top_edges(score: Tensor, graphs: Graphs, counts: Tensor, shuffle: Tensor) -> Tensor:
    """(E,) marks exactly `counts` (G,) edges of each graph, or all it has. `shuffle` orders ties."""
    order = shuffle[score[shuffle].argsort(descending=True, stable=True)]
    order = order[graphs.edge_graph[order].argsort(stable=True)]
    return torch.zeros_like(graphs.truth).scatter_(0, order, graphs.local_edge < counts[graphs.edge_graph])


def changed(out: Tensor, ablated: Tensor) -> Tensor:
    """(G,) whether the predicted class changes, or by how much the value does; the mean over targets."""
    gap = out.argmax(-1) != ablated.argmax(-1) if out.size(-1) > 1 else (out - ablated)[..., 0].abs()
    return gap.double().mean(1)


def ablations(predict: Callable[[Tensor], Tensor], score: Tensor, graphs: Graphs) -> dict[str, Tensor]:
    """The outputs when `predict` is allowed only some of the edges."""
    budget = graphs, share_of_edges(graphs, TOP_SHARE), shuffled_edges(graphs)
    top, random = top_edges(score, *budget), top_edges(torch.zeros_like(score), *budget)
    allowed = {
        "only_top": top,
        "only_random": random,
        "without_top": ~top,
        "without_random": ~random,
        "no_edges": torch.zeros_like(top),
    }
    return {name: predict(keep) for name, keep in allowed.items()}


def faithfulness_scores(results: dict[str, Tensor], labels: Labels) -> Scores:
    """Shares of predicted classes kept or changed; for regression, mean changes in target units."""

    def change(name: str) -> float:
        return float(changed(results["out"], results[name]).mean())

    def kept(name: str) -> float:
        return 1 - change(name) if labels.classes else change(name)

    unit = "" if labels.classes else "_change"
    blind = prediction_scores(results["no_edges"], results["y"], labels)
    headline = "auc" if labels.classes else "rmse"
    return {
        f"sufficiency{unit}": kept("only_top"),
        f"sufficiency{unit}_random": kept("only_random"),
        f"necessity{unit}": change("without_top"),
        f"necessity{unit}_random": change("without_random"),
        f"no_edges_{headline}": blind[headline],
        "no_edges_change": change("no_edges"),
    }


def health_warnings(scores: Scores) -> list[str]:
    """Signs that the explanations should not be trusted."""
    known = {name.split("/")[-1]: value for name, value in scores.items() if value is not None}
    if known.get("influence_spread", 1) < FLAT_SPREAD:
        return ["All edges have nearly the same influence, so their ranking means little. Train longer."]
    # Each difference is positive when the top edges matter more than random ones.
    margins = [
        sign * (known[name] - known[f"{name}_random"])
        for name, sign in (
            ("sufficiency", 1),
            ("necessity", 1),
            ("sufficiency_change", -1),
            ("necessity_change", 1),
        )
        if name in known
    ]
    if margins and max(margins) <= 0:
        return ["The top edges matter no more than random ones. Do not rely on the explanations."]
    return []
