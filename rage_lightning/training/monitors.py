"""What a run shows while it trains: its data, a progress bar, and the influences' histogram."""

import sys
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from tqdm import tqdm

SHOWN = ("val/loss", "val/auc", "val/rmse")


class PhaseProgress(ProgressBar):
    """One bar for each phase, counted in epochs."""

    bar: tqdm | None = None
    enabled = True

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_epoch_start(self, trainer: Trainer, method: Any) -> None:
        phase = method.phase
        if self.bar is None or not method.schedule.epoch:
            self.close()
            self.bar = tqdm(
                desc=f"{phase.name:>9}",
                total=None if phase.epochs == sys.maxsize else phase.epochs,
                initial=method.schedule.epoch,
                unit="epoch",
                disable=not self.enabled,
                mininterval=0.2 if sys.stderr.isatty() else 30,
            )

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        if self.bar is not None:
            shown = {key: f"{method.scores[key]:.3f}" for key in SHOWN if method.scores.get(key) is not None}
            self.bar.set_postfix(shown, refresh=False)
            self.bar.update()

    def close(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    on_train_end = on_exception = close  # type: ignore[assignment]


def summary_writers(trainer: Trainer) -> list[Any]:
    loggers = trainer.loggers if trainer.is_global_zero else []
    return [logger.experiment for logger in loggers if isinstance(logger, TensorBoardLogger)]


class InfluenceHistogram(Callback):
    def on_validation_end(self, trainer: Trainer, method: Any) -> None:
        if len(influence := method.latest_influence) and not trainer.sanity_checking:
            for writer in summary_writers(trainer):
                writer.add_histogram("val/influence", influence, trainer.global_step, bins="sturges")
