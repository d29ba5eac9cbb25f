"""Prediction scores and explanation AUC. A score that is undefined is None."""

import statistics
from collections.abc import Iterable

import torch
from torch import Tensor
from torchmetrics.functional import mean_squared_error, r2_score
from torchmetrics.functional.classification import binary_auroc, binary_average_precision

from rage_lightning.data.labels import Labels

Scores = dict[str, float | None]


def mean_of_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return statistics.fmean(defined) if defined else None


def _ranks(score: Tensor) -> Tensor:
    """The same order and ties within [0, 1]: torchmetrics would squash logits, and tie large ones."""
    return score.unique(return_inverse=True)[1].double() / len(score)


def auc(score: Tensor, positive: Tensor) -> float | None:
    return float(binary_auroc(_ranks(score), positive)) if 0 < positive.sum() < len(positive) else None


def average_precision(score: Tensor, positive: Tensor) -> float | None:
    defined = 0 < positive.sum() < len(positive)
    return float(binary_average_precision(_ranks(score), positive)) if defined else None


def _classification(logits: Tensor, y: Tensor, positive: int) -> Scores:
    """With more than two classes, AUC and AP are means of each class against the rest."""
    others = torch.eye(logits.size(1)).neg().log1p()  # -inf on the diagonal
    log_odds = logits - (logits[:, None] + others).logsumexp(2)
    classes = range(logits.size(1))
    scored = classes if positive < 0 else [positive]
    precisions = [average_precision(log_odds[:, c], y == c) for c in classes]
    return {
        "auc": mean_of_defined(auc(log_odds[:, c], y == c) for c in scored),
        "ap": mean_of_defined(precisions[c] for c in scored),
        "ap_class_mean": mean_of_defined(precisions),
        "accuracy": float((logits.argmax(1) == y).double().mean()) if len(y) else None,
    }


def _regression(values: Tensor, y: Tensor) -> Scores:
    mse = float(mean_squared_error(values, y)) if len(y) else None
    r2 = float(r2_score(values, y)) if len(y.unique()) > 1 else None
    return {"mse": mse, "rmse": None if mse is None else mse**0.5, "r2": r2}


def prediction_scores(out: Tensor, y: Tensor, labels: Labels) -> Scores:
    """For `out` (G, targets, width) and `y` (G, targets): the mean over targets, and each one's."""
    by_target = {}
    for k, target in enumerate(labels.targets):
        known = ~y[:, k].isnan()
        outputs, truth = out[known, k].double(), y[known, k].double()
        if labels.classes:
            by_target[target] = _classification(
                outputs[:, : len(labels.classes[k])], truth, labels.positive[k]
            )
        else:
            by_target[target] = _regression(outputs[:, 0], truth)
    scores = {key: mean_of_defined(s[key] for s in by_target.values()) for key in by_target[target]}
    if len(by_target) > 1:
        scores |= {f"{key}_{target}": s[key] for target, s in by_target.items() for key in s}
    return scores


def explanation_auc(score: Tensor, truth: Tensor, edge_counts: Tensor) -> float | None:
    """One AUC, pooled over the edges of the instances that have a true edge."""
    instance = torch.repeat_interleave(edge_counts)
    scored = torch.isin(instance, instance[truth])
    return auc(score[scored], truth[scored])
