"""The callback that walks a stock Trainer through a method's phases, and saves after each epoch."""

import copy
import itertools
import math
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping
from lightning.pytorch.utilities import rank_zero_info

from rage_lightning.training.checkpoints import write_atomically
from rage_lightning.training.schedule import MAIN, Schedule

if TYPE_CHECKING:
    from rage_lightning.training.method import Method

BEST, LAST = "best.ckpt", "last.ckpt"


class PhaseDriver(Checkpoint):
    """`max_epochs` counts the main phase alone, so the Trainer's own limit is lifted during `fit`.

    Being a Checkpoint makes Lightning call it last, once validation and EarlyStopping have run.
    """

    def __init__(self, write: bool = True, folder: Path | None = None, seconds: float = math.inf) -> None:
        """After `seconds`, the phase ends with its epoch, and each later one gets a single epoch."""
        self.write, self.given_folder, self.seconds, self.capped = write, folder, seconds, False
        self.best_model_path = ""  # what `trainer.test(ckpt_path="best")` reads

    def on_fit_start(self, trainer: Trainer, method: Any) -> None:
        method.deadline = time.perf_counter() + self.seconds
        self.max_epochs = -1 if trainer.max_epochs is None else trainer.max_epochs
        method.phases = method.plan(sys.maxsize if self.max_epochs < 0 else self.max_epochs)
        self.main = [phase.name for phase in method.phases].index(MAIN)
        self.folder = self.given_folder or trainer.strategy.broadcast(self._choose_folder(trainer))
        self.best_model_path = str(self.folder / BEST) if self.write else ""
        schedule = method.schedule
        if schedule.phase == schedule.epoch == 0:
            schedule.enter(method.phases, 0)
        trainer.fit_loop.max_epochs = -1
        # Each phase has its own batches.
        trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]
        trainer.should_stop = schedule.phase >= len(method.phases) and not self._can_extend(method)

    def _choose_folder(self, trainer: Trainer) -> Path:
        """The Trainer's root, or a numbered folder in it if another run's checkpoints are there."""
        root = Path(trainer.default_root_dir)
        folders = itertools.chain([root], (root / f"run_{n}" for n in itertools.count(2)))
        resumed = trainer.ckpt_path and Path(trainer.ckpt_path).resolve().parent
        folder = next(
            f for f in folders if f.resolve() == resumed or not any((f / n).exists() for n in (BEST, LAST))
        )
        if folder != root and self.write:
            rank_zero_info(f"{root} holds an earlier run, so the checkpoints go to {folder}.")
        return folder

    def _can_extend(self, method: "Method") -> bool:
        saved = method.schedule.after_main
        return saved is not None and saved["schedule"]["epoch"] < method.phases[self.main].epochs

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        if self._can_extend(method):
            saved = method.schedule.after_main
            method.load_state_dict(saved["weights"])
            trainer.optimizers[0].load_state_dict(saved["optimizer"])
            method.schedule = Schedule(**saved["schedule"])

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        schedule, phase = method.schedule, method.phase
        is_best = schedule.record(phase, method.validation_loss)
        if is_best:
            schedule.best_weights, schedule.final_scores = (copy.deepcopy(method.state_dict()), method.scores)
            if schedule.phase >= self.main:
                self._save(trainer, BEST)
        stopped = (self._take_early_stop(trainer) and phase.name == MAIN) or schedule.is_out_of_patience(
            phase
        )
        if not stopped and schedule.epoch < phase.epochs and method.is_late:
            stopped = self.capped = True
        if stopped or schedule.epoch >= phase.epochs:
            if phase.name == MAIN and not stopped:
                state = {"weights": method.state_dict(), "optimizer": trainer.optimizers[0].state_dict()}
                schedule.after_main = copy.deepcopy(state | {"schedule": vars(schedule)})
            self._next_phase(trainer, method)
        self._save(trainer, LAST)

    @staticmethod
    def _take_early_stop(trainer: Trainer) -> bool:
        """Whether a user's EarlyStopping has fired. That may end the main phase, but not the run."""
        fired = [
            c for c in trainer.early_stopping_callbacks if isinstance(c, EarlyStopping) and c.stopped_epoch
        ]
        for callback in fired:
            callback.stopped_epoch, callback.wait_count, trainer.should_stop = 0, 0, False
        return bool(fired)

    @staticmethod
    def _next_phase(trainer: Trainer, method: "Method") -> None:
        schedule = method.schedule
        method.load_state_dict(schedule.best_weights or method.state_dict())
        trainer.optimizers[0].state.clear()
        schedule.enter(method.phases, schedule.phase + 1)
        if schedule.phase < len(method.phases):
            method.start_phase(method.phase.name)
        else:
            trainer.should_stop = True

    def _save(self, trainer: Trainer, name: str) -> None:
        if self.write:
            with tempfile.TemporaryDirectory() as scratch:
                trainer.save_checkpoint(staged := Path(scratch, name))
                if trainer.is_global_zero:
                    write_atomically(self.folder / name, staged.read_bytes())

    def on_fit_end(self, trainer: Trainer, method: Any) -> None:
        trainer.fit_loop.max_epochs = self.max_epochs
        trainer.strategy.barrier()  # no rank goes on to read a checkpoint that is not yet there
