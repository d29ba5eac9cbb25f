"""`fit`: one command that starts a run, resumes it, or leaves it finished."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer

from rage_lightning.commands.scoring import describe
from rage_lightning.commands.trainers import make_trainer, say
from rage_lightning.data.base import DataModule
from rage_lightning.errors import InputError
from rage_lightning.reporting.tensorboard import ExplanationPictures
from rage_lightning.training.checkpoints import own_entry, read_checkpoint, write_atomically
from rage_lightning.training.driver import BEST, LAST, PhaseDriver
from rage_lightning.training.method import Method
from rage_lightning.training.monitors import InfluenceHistogram, PhaseProgress
from rage_lightning.training.run_folder import Preemption, default_run_folder, lock_run_folder


class _Record(Callback):
    """Writes the run's description only once training starts: a refused or finished run is untouched."""

    def __init__(self, folder: Path, config: str) -> None:
        self.folder, self.config, self.trained = folder, config, False

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        self.trained = True
        if trainer.is_global_zero:
            write_atomically(self.folder / "config.yaml", self.config.encode())
            if notes := method.data.row_notes():
                write_atomically(self.folder / "data_notes.txt", "\n".join([*notes, ""]).encode())


def _resume_from(folder: Path, given: str | None) -> Path | None:
    last, best = folder / LAST, folder / BEST
    if last.exists():
        if given and Path(given).resolve().parent != folder.resolve():
            raise InputError(f"{folder} holds another run. Set --trainer.default_root_dir.")
        return Path(given or last)
    # A job that was killed in its very first save leaves a best.ckpt of epoch 0.
    if best.exists() and read_checkpoint(best)["epoch"]:
        raise InputError(
            f"{folder} holds an earlier run's {BEST}, but no {LAST} to resume from. "
            "Set another --trainer.default_root_dir."
        )
    return Path(given) if given else None


def fit(
    model: Method,
    data: DataModule,
    options: dict[str, Any],
    seed: int,
    config: str,
    ckpt_path: str | None = None,
) -> None:
    folder = Path(
        options.get("default_root_dir")
        or default_run_folder(type(model).__name__, model.settings, data.settings, seed)
    )
    if options.get("max_epochs") is None:
        options = options | {"max_epochs": model.default_epochs}
    saves = options.get("enable_checkpointing") is not False and not options.get("fast_dev_run")
    record = _Record(folder, config)
    callbacks = [record, Preemption(), InfluenceHistogram(), ExplanationPictures()]
    callbacks += [PhaseDriver(saves, folder)] * (options.get("enable_checkpointing") is not False)
    callbacks += [PhaseProgress()] * (options.get("enable_progress_bar") is not False)
    trainer = make_trainer(options, *callbacks, folder=folder)
    model.attach(data, seed)
    say(trainer, data.summary())
    with lock_run_folder(folder) if trainer.is_global_zero else nullcontext():
        if resumed := _resume_from(folder, ckpt_path) if saves else None:
            model.check_resumes(own_entry(read_checkpoint(resumed)), data)
        say(trainer, f"{'Resuming' if resumed else 'Training'} {type(model).__name__} in {folder}")
        trainer.fit(model, data, ckpt_path=resumed, weights_only=True)
    if record.trained:
        say(trainer, describe(model.schedule.final_scores, model))
    else:
        say(trainer, "This run is finished. Raise --trainer.max_epochs to go on, unless it stopped early.")
    if saves:
        say(trainer, f"Next: rage-lightning test --ckpt_path {folder / BEST}   (or report, predict)")
