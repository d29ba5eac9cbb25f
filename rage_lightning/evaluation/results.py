"""What is kept of each evaluated batch, and the scores of explanations that follow from it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rage_lightning.data.labels import Labels
from rage_lightning.evaluation.faithfulness import faithfulness_scores
from rage_lightning.evaluation.scores import Scores, explanation_auc

Results = dict[str, Tensor]  # each with a row for each instance, or for each edge


def joined(batches: Sequence[Results]) -> Results:
    return {name: torch.cat([batch[name] for batch in batches]).cpu() for name in batches[0]}


def explanation_scores(results: Results, labels: Labels) -> Scores:
    """All that the results allow."""
    scores: Scores = {}
    if "size" in results:
        scores["subgraph_nodes"] = results["size"].double().mean().item()
    if (influence := results.get("influence")) is not None:
        if results["truth"].any():
            scores["explanation_auc"] = explanation_auc(influence, results["truth"], results["edge_counts"])
        scores["sparsity"] = 1 - influence.mean().item() if len(influence) else None
        scores["influence_spread"] = influence.std(correction=0).item() if len(influence) else None
    if "only_top" in results:
        scores |= faithfulness_scores(results, labels)
    return scores
