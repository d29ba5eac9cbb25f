"""The LightningModule that every method extends: it is built from its data, and trains in phases."""

import inspect
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from lightning import Callback, LightningModule
from torch import Tensor, nn

from rage_lightning.data.base import DataModule
from rage_lightning.data.batches import Instances, chunks
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.schema import Schema
from rage_lightning.errors import InputError
from rage_lightning.evaluation.faithfulness import ablations
from rage_lightning.evaluation.results import Results, explanation_scores, joined
from rage_lightning.evaluation.scores import Scores, prediction_scores
from rage_lightning.nn.objective import Objective
from rage_lightning.settings import constructor_settings, differences
from rage_lightning.training import checkpoints
from rage_lightning.training.distributed import average_in_place, gather_batches
from rage_lightning.training.driver import PhaseDriver
from rage_lightning.training.schedule import Phase, Schedule


@dataclass
class Inference:
    """A method's answer for a batch."""

    out: Tensor  # (G, targets, width): logits, or values in their own units
    influence: Tensor  # (E,) in [0, 1]
    node_influence: Tensor  # (N,)
    loss: Tensor | None = None  # (G,) what validation minimises
    step: Tensor | None = None  # (N,) when each node joined a grown subgraph, or -1


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which each submodule gets its own mode back."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode


class Method(LightningModule, ABC):
    """Subclasses are dataclasses, whose fields are their options."""

    default_epochs: ClassVar[int]
    explains: ClassVar[bool] = False
    schedule: Schedule
    phases: Sequence[Phase]  # set when `fit` starts
    schema: Schema
    deadline = math.inf  # of a training with a time cap, on `time.perf_counter`

    def __post_init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.scores: Scores = {}  # of the latest validation or test
        self.validation_loss: float | None = None
        self._batch_results: list[dict[str, Tensor]] = []
        self.step_values: dict[str, list[Tensor]] = defaultdict(list)

    @abstractmethod
    def build(self) -> None:
        """Create the networks for `self.schema`."""

    @abstractmethod
    def plan(self, main_epochs: int) -> list[Phase]: ...

    @abstractmethod
    def learn(self, graphs: Graphs) -> dict[str, Tensor]:
        """One step of the current phase. It calls `update` once, and returns values to log."""

    @abstractmethod
    def infer(self, graphs: Graphs) -> Inference:
        """Predict and explain featurised graphs, deterministically and whatever the batch."""

    @abstractmethod
    def predict_keeping(self, graphs: Graphs, influence: Tensor, keep: Tensor) -> Tensor:
        """`infer`'s `out` when only the marked edges (E,) count, with the influences held fixed."""

    def classify(self, graphs: Graphs) -> Tensor:
        """`infer`'s `out` alone, for methods whose explanations are costly."""
        return self.infer(graphs).out

    def loss_by_graph(self, graphs: Graphs, raw: Tensor) -> Tensor:
        """(G,) for outputs as they are trained, and 0 without labels."""
        labels = self.schema.labels
        if not graphs.y.size(1):
            return raw.new_zeros(len(raw))
        return Objective.of(labels.scaled(graphs.y), labels.width, average=False).by_graph(raw)

    def observe(self, graphs: Graphs, weight: Tensor) -> tuple[Tensor, Tensor]:
        """As the target of an explainer: `out` and the node vectors, for a weight (E,) on each edge."""
        raise InputError(f"A {type(self).__name__} checkpoint cannot serve as a target.")

    def schema_for(self, data: DataModule) -> Schema:
        if data.on_nodes:
            raise InputError(
                f"{type(self).__name__} predicts one label per graph. For node tasks use --model RGExplainer."
            )
        return data.fit_schema()

    def start_phase(self, name: str) -> None:
        """Called once the previous phase's best weights are loaded."""

    def user_classes(self) -> dict[str, str]:
        """By option, the paths of classes that a checkpoint may name but never imports."""
        return {}

    @property
    def settings(self) -> dict[str, Any]:
        options = inspect.signature(type(self)).parameters
        given = {name: getattr(self, name, None) for name in options}
        return constructor_settings(type(self), given) | self.user_classes()

    @property
    def is_built(self) -> bool:
        return hasattr(self, "schema")

    @property
    def is_late(self) -> bool:
        return time.perf_counter() > self.deadline

    @property
    def phase(self) -> Phase:
        return self.phases[min(self.schedule.phase, len(self.phases) - 1)]

    @property
    def data(self) -> DataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, DataModule):
            raise InputError("Give the Trainer a GraphDataModule or a NodeDataModule, not a DataLoader.")
        return data

    def setup(self, stage: str) -> None:
        if self.trainer.precision != "32-true":
            raise InputError(
                f"--trainer.precision {self.trainer.precision} is not supported: these small networks "
                "gain no speed from it, and their gradients need 32 bits. Leave it at 32-true."
            )
        self.attach(self.data, self.trainer.strategy.broadcast(torch.initial_seed()))

    def attach(self, data: DataModule, seed: int) -> None:
        """Build a new model for the data, or have the data read as a trained model expects it."""
        if not self.is_built:
            self.schema, self.schedule = self.schema_for(data), Schedule(seed)
            self.build()
        elif not data.serves(self.schema):
            data.adopt(self.schema)

    def configure_callbacks(self) -> list[Callback]:
        has_driver = any(isinstance(c, PhaseDriver) for c in self.trainer.callbacks)  # type: ignore[attr-defined]
        return [] if has_driver else [PhaseDriver(write=bool(self.trainer.checkpoint_callbacks))]

    # Training

    def _reseed(self, *place: int) -> None:
        """Randomness is a function of the place in the run, so resuming needs no saved state."""
        entropy = [self.schedule.seed, self.schedule.phase, self.schedule.epoch, *place]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def on_train_epoch_start(self) -> None:
        self._reseed()  # the shuffle, which all ranks share
        self.validation_loss, self._started, self._graphs_seen = None, time.perf_counter(), 0

    def training_step(self, graphs: Graphs, batch_idx: int) -> None:
        self._reseed(batch_idx + 1, self.global_rank + 1)
        for name, value in self.learn(graphs).items():
            self.step_values[name].append(value.detach())
        self.schedule.step += 1
        self._graphs_seen += len(graphs)
        self._seconds = time.perf_counter() - self._started

    def update(
        self,
        loss: Tensor | None,
        parameters: Sequence[Tensor],
        shared: Sequence[Tensor] = (),
        max_norm: float | None = None,
    ) -> Tensor:
        """One optimiser step on the ranks' mean gradient, whose norm is returned.

        A rank without data passes no loss. The `shared` tensors are averaged over the ranks too.
        """
        optimizer: Any = self.optimizers()
        optimizer.zero_grad()
        if loss is None:
            gradients = [torch.zeros_like(parameter) for parameter in parameters]
        else:
            gradients = list(torch.autograd.grad(loss, parameters, materialize_grads=True))
        average_in_place([*gradients, *shared], took_part=loss is not None)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        norm = nn.utils.get_total_norm(gradients, foreach=None if self.on_gpu else True)
        if not norm.isfinite():
            self._stop_diverged()
        if max_norm is not None:
            nn.utils.clip_grads_with_norm_(parameters, max_norm, norm)
        optimizer.step()
        return norm

    def _stop_diverged(self) -> None:
        raise InputError(
            f"Training went non-finite in epoch {self.schedule.epoch + 1} of the {self.phase.name} phase. "
            "Checkpoints of earlier epochs are kept. Lower the learning rates, or rescale the features."
        )

    def on_train_epoch_end(self) -> None:
        """Rank 0's own means: ranks without data have none to contribute."""
        means = {f"train/{name}": torch.stack(v).mean().item() for name, v in self.step_values.items()}
        means["train/graphs_per_second"] = self._graphs_seen * self.trainer.world_size / self._seconds
        self.step_values.clear()
        for logger in self.loggers:
            logger.log_metrics(means, self.global_step)

    # Evaluation

    def judge(self, graphs: Graphs, with_ablations: bool) -> dict[str, Tensor]:
        """A batch's part of what the scores are computed from."""
        return self.results_of(graphs, self.infer(graphs), with_ablations)

    def results_of(self, graphs: Graphs, found: Inference, with_ablations: bool) -> Results:
        results = {"out": found.out, "y": graphs.y}
        if found.loss is not None:
            results["loss"] = found.loss
        if found.step is not None:
            results["size"] = graphs.batch[found.step >= 0].bincount(minlength=len(graphs))
        if self.explains:
            results |= {
                "influence": found.influence,
                "truth": graphs.truth,
                "edge_counts": graphs.edge_counts,
            }
            if with_ablations:
                predict = partial(self.predict_keeping, graphs, found.influence)
                results |= ablations(predict, found.influence, graphs)
        return results

    def prediction_scores(self, results: dict[str, Tensor], part: str) -> Scores:
        return prediction_scores(results["out"], results["y"], self.schema.labels)

    def held_out_scores(self, data: DataModule, part: str) -> Scores:
        """Of the predictions for the labelled instances of one part, with no explaining."""
        index, labels = data.schema.split[part], self.schema.labels
        out = torch.empty(0, len(labels.targets), labels.width)
        if len(index):
            out = self.classify_all(data.instances, index).cpu()
        return prediction_scores(out, data.labels_of(index), labels)

    def classify_all(self, instances: Instances, index: Tensor) -> Tensor:
        pieces = chunks(index, instances.sizes(index))
        return torch.cat([self.classify(instances.take(piece).to(self.device)) for piece in pieces])

    def _evaluate(self, graphs: Graphs, with_ablations: bool) -> None:
        if len(graphs):
            results = self.judge(graphs, with_ablations)
            self._batch_results.append({name: tensor.cpu() for name, tensor in results.items()})

    def _score(self, part: str) -> None:
        batches, self._batch_results = gather_batches(self._batch_results), []
        results = joined(batches)
        scores = self.prediction_scores(results, part) if "out" in results else {}
        if "loss" in results:
            scores["loss"] = results["loss"].double().mean().item()
        scores |= explanation_scores(results, self.schema.labels)
        self.scores = {f"{part}/{name}": value for name, value in scores.items()}
        defined = {name: value for name, value in self.scores.items() if value is not None}
        self.log_dict(defined, rank_zero_only=False, sync_dist=False, batch_size=1)
        self.latest_influence = results.get("influence", torch.empty(0))

    def validation_step(self, graphs: Graphs, batch_idx: int) -> None:
        self._evaluate(graphs, with_ablations=self.trainer.state.fn != "fit")

    def on_validation_epoch_end(self) -> None:
        self._score("val")
        self.validation_loss = self.scores.get("val/loss")
        if self.trainer.state.fn == "fit" and not np.isfinite(self.validation_loss or 0):
            self._stop_diverged()

    def test_step(self, graphs: Graphs, batch_idx: int) -> None:
        self._evaluate(graphs, with_ablations=True)

    def on_test_epoch_end(self) -> None:
        self._score("test")

    def predict_step(self, graphs: Graphs, batch_idx: int) -> dict[str, Tensor] | None:
        if not len(graphs):
            return None
        found = self.infer(graphs)
        return {"rows": graphs.rows, "out": found.out, "influence": found.influence}

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        data = self.data
        checkpoint[checkpoints.KEY] = {
            "format_version": checkpoints.FORMAT_VERSION,
            "model": {
                "class": type(self).__name__,
                "settings": self.settings,
                "user_classes": self.user_classes(),
            },
            "data": {
                "class": type(data).__name__,
                "settings": data.portable_settings,
                "in_memory": data.in_memory,
            },
            "schema": self.schema.to_plain(),
            "schedule": vars(self.schedule),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        entry = checkpoints.own_entry(checkpoint)
        if not self.is_built:
            self.schema = Schema.from_plain(entry["schema"])
            self.build()
        elif self._trainer is not None:
            self.schedule.seed = entry["schedule"]["seed"]
            self.check_resumes(entry, self.data)
        self.schedule = Schedule(**entry["schedule"])

    def check_resumes(self, entry: dict[str, Any], data: DataModule) -> None:
        """Refuse to go on from a checkpoint that other settings or other data made."""
        ignored = dict.fromkeys(["path", "target_weights"])  # files may move
        changes = differences("model", entry["model"]["settings"] | ignored, self.settings | ignored)
        changes += differences("data", entry["data"]["settings"] | ignored, data.settings | ignored)
        if entry["model"]["class"] != type(self).__name__:
            changes = [f"--model was {entry['model']['class']} and is now {type(self).__name__}"]
        if (seed := entry["schedule"]["seed"]) != self.schedule.seed:
            changes.append(f"--seed_everything was {seed} and is now {self.schedule.seed}")
        if not changes and not Schema.from_plain(entry["schema"]).has_data_of(self.schema):
            changes = ["the data or the target has changed" if self.schema.target else "the data has changed"]
        if changes:
            raise InputError(
                f"This is not the run that made the checkpoint: {'; '.join(changes)}. "
                "Restore that, or start a new run with another --trainer.default_root_dir."
            )
