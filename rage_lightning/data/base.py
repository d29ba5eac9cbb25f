"""What the graph and node data modules share: labels, splits, batches and the schema."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor

from rage_lightning.data import sources, splits
from rage_lightning.data.batches import EvaluationBatches, Instances, TrainingBatches, chunks
from rage_lightning.data.corpus import Corpus, Piece, Reading
from rage_lightning.data.features import Featuriser
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.labels import Labels
from rage_lightning.data.readers.tables import find_column, match_column, place
from rage_lightning.data.schema import Given, Schema, fingerprint
from rage_lightning.errors import InputError, listing

BatchSize = int | Literal["auto", "full"]
STEPS_PER_EPOCH = 24  # what an automatic batch size aims for, so that small sets get enough updates
AUTO_BATCH_RANGE = (8, 128)
AUTO_BATCH_SIZE_LIMIT = 150_000  # nodes plus edges
LISTED_ROWS = 20


class DataModule(LightningDataModule, ABC):
    """A model calls `fit_schema` if it is new, or `adopt` if it was trained before."""

    on_nodes: ClassVar[bool] = False
    schema: Schema
    instances: Instances  # featurised and labelled
    notes: dict[int, str]  # by row: why it has no usable label
    in_memory: bool
    may_differ = False  # whether the user has said that this need not be a checkpoint's own data

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        size = settings["batch_size"]
        if size not in ("auto", "full") and not (isinstance(size, int) and size >= 2):
            raise InputError(f"--data.batch_size must be 2 or more, auto or full, not {size!r}.")

    @abstractmethod
    def pieces(self, vocabulary: dict[str, list[str]]) -> Iterator[Piece]:
        """The data, with its features lined up with the vocabulary."""

    @abstractmethod
    def hold(self, corpus: Corpus, featurised: Graphs, schema: Schema) -> Instances:
        """The corpus's graphs as instances."""

    @property
    @abstractmethod
    def _rows(self) -> Tensor:
        """Each instance's row in the table."""

    def unlabelled(self, corpus: Corpus, schema: Schema, **labels: Tensor) -> Instances:
        """New data, featurised for a trained model."""
        if schema.on_nodes != self.on_nodes:
            needed = "NodeDataModule" if schema.on_nodes else "GraphDataModule"
            raise InputError(f"This model needs a {needed}.")
        if schema.elements and corpus.elements is None and not self.in_memory:
            raise InputError(f"The model was trained on molecules, but {corpus.name} holds none.")
        return self.hold(corpus, schema.featuriser(corpus.graphs).with_(**labels), schema)

    def read(self, vocabulary: dict[str, list[str]]) -> Corpus:
        return sources.whole(self.pieces(vocabulary))

    def _reading(self, vocabulary: dict[str, list[str]], **options: Any) -> Reading:
        target = self.settings["target"] or []
        reserved = [
            *([target] if isinstance(target, str) else target),
            self.settings["split_column"] or "split",
        ]
        return Reading(dict(vocabulary), reserved, **options)

    def _labelled(self, labels: Labels) -> tuple[Tensor, Tensor, str]:
        """The instances' labels, the positions of those that have one, and a fingerprint of it all."""
        graphs, y = self.corpus.graphs, self._encode(labels)[self._rows]
        content = graphs.x, graphs.pairs, graphs.pair_attr, graphs.node_ptr, y.nan_to_num(-torch.pi)
        return y, (~y.isnan()).any(1).nonzero()[:, 0], fingerprint(*content)

    def _groups(self, usable: Tensor) -> np.ndarray:
        """Instances of one group stay on one side of a split that we make."""
        return np.arange(len(usable))

    def _split(self, usable: Tensor) -> splits.Split:
        corpus, seed, groups = self.corpus, self.settings["split_seed"], self._groups(usable)
        if name := self.settings["split_column"] or corpus.split_column:
            column = corpus.table[find_column(corpus.table, name, "--data.split_column")]
            split = splits.column_split(column.iloc[self._rows[usable].numpy()], groups, seed)
        else:
            split = splits.random_split(groups, seed, self.settings.get("split") == "scaffold")
        return {part: usable[index] for part, index in split.items()}

    def fit_schema(self, given: Given | None = None, auto_structure: bool = True, hops: int = 0) -> Schema:
        """Read the data, split it, and fit labels and features on the training part.

        With `given` ones, the data needs no labels.
        """
        if given is not None:
            self._follow(given.vocabulary)
        corpus, labels = self.corpus, given.labels if given else self.infer_labels()
        y, usable, digest = self._labelled(labels)
        split = self._split(usable if len(usable) or not given else torch.arange(len(y)))
        if given is None:
            splits.check_split(split, y, labels)
            labels.fit_scale(y[split["train"]])
            structure = self.settings["structure"]
            featuriser, graphs = Featuriser.fit(
                corpus.graphs,
                torch.arange(1) if self.on_nodes else split["train"],
                "none"
                if structure == "auto" and not (auto_structure and corpus.kind == "network")
                else structure,
                self.settings["standardise"],
                self.settings["edge_features"],
            )
        else:
            featuriser, graphs = given.featuriser, given.featuriser(corpus.graphs)
        self.schema = Schema(self.on_nodes, labels, featuriser, corpus.vocabulary, digest, split, hops=hops)
        self.instances = self.hold(corpus, graphs.with_(y=y), self.schema)
        return self.schema

    def _follow(self, vocabulary: dict[str, list[str]]) -> None:
        if "corpus" not in vars(self) or self.corpus.vocabulary != vocabulary:
            self.corpus = self.read(vocabulary)

    def adopt(self, schema: Schema) -> bool:
        """Read the data as a trained model expects it, and say whether it is that model's own.

        Other data is refused, or with `may_differ` becomes one test set.
        """
        self._follow(schema.vocabulary)
        y, usable, digest = self._labelled(schema.labels)
        is_own = digest == schema.fingerprint
        if not is_own:
            self._check_may_differ()
        self.instances, self.schema = self.unlabelled(self.corpus, schema, y=y), schema
        if not is_own:
            split = {"train": usable[:0], "val": usable[:0], "test": usable}
            explained = split | {"test": self.instances.explained} if schema.explained else {}
            self.schema = replace(schema, split=split, explained=explained)
        return is_own

    def serves(self, schema: Schema) -> bool:
        return hasattr(self, "schema") and self.schema.featuriser is schema.featuriser

    @property
    def portable_settings(self) -> dict[str, Any]:
        """With the path made absolute, so that a checkpoint finds its data from any folder."""
        path = self.settings["path"]
        return self.settings | {"path": path and str(Path(path).expanduser().absolute())}

    @cached_property
    def corpus(self) -> Corpus:
        return self.read({})

    def infer_labels(self) -> Labels:
        corpus, wanted = self.corpus, self.settings["target"]
        names = [wanted] if isinstance(wanted, str) else wanted or corpus.targets
        if not names:
            raise InputError(f"Name the label column with --data.target: one of {listing(corpus.table, 30)}.")
        table = corpus.table[[find_column(corpus.table, name, "--data.target") for name in names]]
        positive = self.settings["positive_label"]
        task = self.settings["task"] or corpus.task
        return Labels.infer(table, task, corpus.positive_label if positive is None else str(positive))

    def _encode(self, labels: Labels) -> Tensor:
        """Labels for every row of the table, NaN where the column itself is absent."""
        table = self.corpus.table
        columns = {
            name: table[found] if (found := match_column(table, name)) else "" for name in labels.targets
        }
        y, self.notes = labels.encode(table.assign(**columns))
        for row in np.flatnonzero(y.isnan().all(1) & ~y.isnan().all()):
            self.notes.setdefault(int(row), "no label")
        return y

    def _check_may_differ(self) -> None:
        if not self.may_differ:
            raise InputError(
                f"The data ({self.settings['path'] or self.corpus.name}) differs from what this model was "
                "trained on, so its split does not apply. Pass the original with --data.path, or add "
                "--output to use all rows of this one."
            )

    def part(self, name: str) -> Tensor:
        """The instances that the method trains, validates or tests on."""
        return (self.schema.explained or self.schema.split)[name]

    def batch_size(self, train: Tensor, usual: int | None = None) -> int:
        size = self.settings["batch_size"]
        if size != "auto":
            return len(train) if size == "full" else size
        fitting = int(AUTO_BATCH_SIZE_LIMIT / self.instances.sizes(train).float().mean())
        return int(np.clip(min(usual or len(train) // STEPS_PER_EPOCH, fitting), *AUTO_BATCH_RANGE))

    @property
    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def _phase(self) -> Any:
        is_fitting = self.trainer is not None and self.trainer.state.fn == "fit"
        return self.trainer.lightning_module.phase if self.trainer and is_fitting else None

    def evaluation_batches(self, index: Tensor) -> EvaluationBatches:
        return EvaluationBatches(self.instances, chunks(index, self.instances.sizes(index)), *self._place)

    def labelled_batches(self, part: str) -> Any:
        """For a phase that learns from labels or is judged by them."""
        index = self.schema.split[part]
        if part != "train":
            return self.evaluation_batches(index)
        size = self.batch_size(index, self._phase and self._phase.batch_size)
        return TrainingBatches(self.instances, index, size, *self._place)

    def train_dataloader(self) -> Any:
        phase, index = self._phase, self.part("train")
        if phase is None or phase.on_labels:
            return self.labelled_batches("train")
        size = self.batch_size(index, phase.batch_size)
        return TrainingBatches(self.instances, index, size, *self._place, phase.steps)

    def val_dataloader(self) -> Any:
        if self._phase is not None and self._phase.on_labels:
            return self.labelled_batches("val")
        return self.evaluation_batches(self.part("val"))

    def test_dataloader(self) -> EvaluationBatches:
        if not len(self.part("test")):
            raise InputError(
                f"There are no test rows with a label in {listing(self.schema.labels.targets)}. "
                "To score another file, give --data.path and --output."
            )
        return self.evaluation_batches(self.part("test"))

    def predict_dataloader(self) -> EvaluationBatches:
        return self.evaluation_batches(self.instances.explained)

    @abstractmethod
    def overlap_with_training(self) -> int:
        """How many test instances the model was trained on."""

    @abstractmethod
    def labels_of(self, index: Tensor) -> Tensor: ...

    def row_notes(self) -> list[str]:
        """Each row that is skipped, lacks a label or needs a second look, by its line."""
        notes = self.corpus.warnings | self.notes | self.corpus.problems
        return [f"{place(self.corpus.table.index[row])}: {notes[row]}" for row in sorted(notes)]

    def summary(self) -> str:
        labels, split = self.schema.labels, self.schema.split
        used = torch.cat(list(split.values())).unique()
        parts = ", ".join(f"{len(index)} {part}" for part, index in split.items())
        rows = f"{len(used)} of {len(self.corpus.table)} rows"
        lines = [f"Data: {self.corpus.name}, {rows} labelled and used ({parts})"]
        for k, column in enumerate(self.labels_of(used).T):
            values = column[~column.isnan()]
            if not len(values):
                continue
            if labels.classes:
                counts = Counter(values.long().tolist())
                balance = listing(
                    f"{name}{' (positive)' * (c == labels.positive[k])}: {counts[c]}"
                    for c, name in enumerate(labels.classes[k])
                )
            else:
                balance = f"{len(values)} values from {values.min():.4g} to {values.max():.4g}"
            lines.append(f"  {labels.targets[k]} = {balance}")
        notes = [*self.corpus.remarks, *self.row_notes()]
        lines += [f"  {note}" for note in notes[:LISTED_ROWS]]
        if len(notes) > LISTED_ROWS:
            lines.append(f"  ... and {len(notes) - LISTED_ROWS} more, all listed in data_notes.txt")
        return "\n".join(lines)
