"""The prediction loss: cross-entropy or squared error, over several targets with missing labels."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


class Objective(NamedTuple):
    """A batch's labels, ready to score outputs of shape (graphs, targets * C).

    C is the number of classes, or 1 for regression.
    """

    goal: Tensor  # (graphs, targets, C): one-hot classes, or values
    weight: Tensor  # (graphs, targets, 1): 0 where a label is missing

    @classmethod
    def of(cls, y: Tensor, classes: int, average: bool = True) -> "Objective":
        """From (graphs, targets) class numbers or values, with NaN for missing.

        Without `average`, a graph's weight does not depend on the batch.
        """
        known, y = ~y.isnan(), y.nan_to_num()
        goal = F.one_hot(y.long(), classes).to(y.dtype) if classes > 1 else y[..., None]
        count = known.sum().clamp(min=1) if average else known.size(1)
        return cls(goal, (known.to(y.dtype) / count)[..., None])

    @property
    def is_regression(self) -> bool:
        return self.goal.size(-1) == 1

    def loss(self, out: Tensor) -> Tensor:
        return self.by_graph(out).sum()

    def blind_loss(self) -> Tensor:
        """The cross-entropy of always guessing the classes' shares."""
        counts = (self.goal * self.weight).sum(0)
        return -torch.xlogy(counts, F.normalize(counts, p=1, dim=1)).sum()

    def by_graph(self, out: Tensor) -> Tensor:
        """(graphs,) each graph's part of the loss."""
        out = out.view_as(self.goal)
        terms = (out - self.goal) ** 2 if self.is_regression else -self.goal * out.log_softmax(-1)
        return torch.sum(terms * self.weight, (1, 2))

    def gradient(self, out: np.ndarray) -> np.ndarray:
        """d loss / d out in closed form, for the compiled path. A dual `out` gives a dual result."""
        goal, weight = self.goal.numpy(), self.weight.numpy()
        value, *tangents = out.reshape(-1, *goal.shape)
        if self.is_regression:
            parts = [2 * (value - goal), *(2 * tangent for tangent in tangents)]
        else:
            p = np.exp(value - value.max(-1, keepdims=True))
            p /= p.sum(-1, keepdims=True)
            parts = [p - goal, *(p * (t - (p * t).sum(-1, keepdims=True)) for t in tangents)]
        return (np.array(parts) * weight).reshape(out.shape)
