"""One method on one data set with one seed: trained, measured and written to its own folder."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from lightning import Callback, Trainer, seed_everything

from rage_lightning.baselines import GCN
from rage_lightning.commands.trainers import make_trainer, quieten_libraries
from rage_lightning.comparing.catalogue import find_class
from rage_lightning.comparing.experiments import Trial
from rage_lightning.data.base import DataModule
from rage_lightning.errors import InputError, TooLargeError
from rage_lightning.evaluation.scores import Scores
from rage_lightning.training.checkpoints import write_atomically
from rage_lightning.training.driver import BEST, PhaseDriver
from rage_lightning.training.schedule import MAIN

Measurement = Literal[
    "prediction",
    "explanation",
    "checks",
    "faithfulness",
    "stability",
    "reproducibility",
    "pictures",
    "losses",
]
RESULT = "result.json"
PICTURES = 2
RETRAINING = {"lr": 3e-3, "patience": 8}
RETRAINING_EPOCHS = 30


class _Losses(Callback):
    def __init__(self) -> None:
        self.scores: Scores = {}

    def on_train_epoch_end(self, trainer: Trainer, method: Any) -> None:
        if method.phase.name == MAIN:
            epoch, steps = method.schedule.epoch + 1, method.step_values.get("loss")
            self.scores[f"train_loss@{epoch}"] = float(torch.stack(steps).mean()) if steps else None
            self.scores[f"val_loss@{epoch}"] = method.validation_loss


@dataclass
class Cell:
    method: str
    dataset: str
    seed: int
    model_class: str
    model: dict[str, Any]
    data_class: str
    data: dict[str, Any]
    epochs: int | None
    seconds: float
    measure: list[Measurement] = field(default_factory=list)
    accelerator: str = "auto"

    def folder(self, output: Path) -> Path:
        """Named by all that decides the result, so a changed config never reuses an old one."""
        identity = asdict(self) | {"data": self.data | {"path": _stamp(self.data.get("path"))}}
        if target := self.model.get("target"):
            identity["model"] = self.model | {"target": Path(target).parts[-2:]}
        return (
            output / "cells" / hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
        )

    def build(self) -> tuple[Any, DataModule]:
        try:
            return find_class(self.model_class)(**self.model), find_class(self.data_class)(**self.data)
        except TypeError as error:
            raise InputError(f"{self.method} on {self.dataset}: {error}") from error

    def _fit(
        self, model: Any, data: DataModule, epochs: int, folder: Path | None, *callbacks: Callback
    ) -> bool:
        """Whether the time cap cut it short."""
        seed_everything(self.seed, verbose=False)
        driver = PhaseDriver(folder is not None, folder, self.seconds)
        options = {
            "max_epochs": epochs,
            "accelerator": self.accelerator,
            "devices": 1,
            "num_sanity_val_steps": 0,
        }
        trainer = make_trainer(options, *callbacks, driver)
        trainer.fit(model, data)
        model.to(trainer.strategy.root_device).eval()
        return driver.capped

    def _measure(self, folder: Path) -> tuple[Scores, str]:
        (model, data), losses, started = self.build(), _Losses(), time.perf_counter()
        capped = self._fit(
            model, data, self.epochs or model.default_epochs, None if self.measure else folder, losses
        )
        scores: Scores = {"train_seconds": time.perf_counter() - started}
        trial = Trial(model, data, self.seconds)
        for name in self.measure:
            if name == "losses":
                scores |= losses.scores
            elif name == "prediction" or model.explains:
                with torch.no_grad():
                    scores |= self._take(name, trial, folder)
        return scores, "capped" if capped or trial.capped else "ok"

    def _take(self, name: str, trial: Trial, folder: Path) -> Scores:
        if name == "pictures":
            _draw(trial, folder)
            return {}
        if name != "reproducibility":
            return getattr(trial, name)()
        scores: Scores = {}
        for percent, reduced in trial.explanations_as_data():
            fresh = GCN(**RETRAINING)  # type: ignore[arg-type]
            with torch.enable_grad():
                trial.capped |= self._fit(fresh, reduced, RETRAINING_EPOCHS, None)
            found = Trial(fresh, reduced, self.seconds).prediction()
            scores[f"reproducibility@{percent}"] = found.get("auc", found.get("r2"))
        return scores

    def run(self, output: Path, threads: int) -> None:
        """In a process of its own. Whatever goes wrong becomes the cell's status."""
        quieten_libraries()
        torch.set_num_threads(threads)
        try:
            scores, status = self._measure(self.folder(output))
        except (TooLargeError, MemoryError, torch.OutOfMemoryError):
            scores, status = {}, "out of memory"
        except Exception as error:
            scores, status = {}, f"failed: {error}"
        self.write(output, scores, status)

    def write(self, output: Path, scores: Scores, status: str) -> None:
        content = {"status": status, "scores": scores, "cell": asdict(self)}
        write_atomically(self.folder(output) / RESULT, json.dumps(content).encode())

    def result(self, output: Path) -> dict[str, Any] | None:
        file = self.folder(output) / RESULT
        return json.loads(file.read_text()) if file.exists() else None

    def checkpoint(self, output: Path) -> str:
        return str(self.folder(output) / BEST)


def _stamp(path: str | None) -> list[tuple[str, int, int]]:
    """The data files' names, sizes and times, which survive a move but not an edit."""
    files = [] if path is None else sorted([Path(path), *Path(path).rglob("*")])
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


def _draw(trial: Trial, folder: Path) -> None:
    """The first test instances that have a known explanation, or else the positive label."""
    from rage_lightning.reporting.pictures import draw

    data, model, index = trial.data, trial.model, trial.data.part("test")[:64]
    graphs, labels = data.instances.take(index), model.schema.labels
    chosen = graphs.edge_graph[graphs.truth].unique()
    if not len(chosen):
        chosen = (graphs.y[:, 0] == labels.positive[0]).nonzero()[:, 0] if labels.classes else chosen
    shown = index[chosen] if len(chosen) else index
    folder.mkdir(parents=True, exist_ok=True)
    for number, explanation in enumerate(model.explain_rows(data.corpus, data.instances, shown[:PICTURES])):  # type: ignore[operator]
        draw(explanation).save(folder / f"{number}.png")
