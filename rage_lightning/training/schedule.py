"""Where a run stands in its phases, and when each phase ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

MAIN = "main"


@dataclass(frozen=True)
class Phase:
    name: str
    epochs: int
    patience: int | None = None
    settling: int = 0  # epochs before validation losses can be compared with later ones
    on_labels: bool = True  # whether it learns from the labelled split, or from instances to explain
    steps: int | None = None  # for the latter, the random batches that make an epoch; None is one pass
    batch_size: int | None = None  # what `auto` aims for


@dataclass
class Schedule:
    """Holds only tensors and plain values, and is saved in every checkpoint."""

    seed: int
    phase: int = 0
    epoch: int = 0  # within the phase, like the fields below
    step: int = 0
    best_loss: float = math.inf
    best_weights: dict[str, Any] | None = None
    waited: int = 0
    final_scores: dict[str, float | None] = field(default_factory=dict)  # of the latest best weights
    # The whole state at the end of a main phase that more epochs could continue.
    after_main: dict[str, Any] | None = None

    def record(self, phase: Phase, loss: float | None) -> bool:
        """Count a finished epoch, and say whether it is the phase's best so far."""
        self.epoch += 1
        if loss is None:
            return self.best_loss == math.inf
        improved = loss < self.best_loss
        self.waited = 0 if improved else self.waited + 1
        if improved and self.epoch > phase.settling:
            self.best_loss = loss
        return improved

    def is_out_of_patience(self, phase: Phase) -> bool:
        return phase.patience is not None and self.waited >= phase.patience

    def enter(self, phases: Sequence[Phase], position: int) -> None:
        """Start the first phase from `position` on that has any epochs."""
        self.phase = next((i for i in range(position, len(phases)) if phases[i].epochs), len(phases))
        self.epoch = self.step = self.waited = 0
        self.best_loss, self.best_weights = math.inf, None
