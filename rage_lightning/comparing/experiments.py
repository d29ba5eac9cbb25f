"""The measurements of one trained method on its test set. A name like `x@5` is one point of a curve."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rage_lightning.data.base import DataModule
from rage_lightning.data.batches import chunks
from rage_lightning.data.generators import add_random_edges
from rage_lightning.data.graph_module import GraphDataModule
from rage_lightning.data.graphs import Graphs
from rage_lightning.evaluation.faithfulness import (
    changed,
    share_of_edges,
    shuffled_edges,
    top_edges,
)
from rage_lightning.evaluation.results import explanation_scores, joined
from rage_lightning.evaluation.scores import Scores
from rage_lightning.evaluation.stability import on_clean_edges, similarities
from rage_lightning.training.method import Inference, Method

KEPT_EDGES = (5, 10, 15, 20, 25)
KEPT_PERCENT = (10, 30, 50)
ADDED_EDGES = (1, 2, 4, 8, 16, 32)
FIRST_BATCH = 4
HOPELESS = 2  # a pass that would take so many times the cap is not begun


class Explained(NamedTuple):
    graphs: Graphs
    found: Inference


def _influences(batches: list[Explained]) -> Tensor:
    return torch.cat([batch.found.influence for batch in batches]).cpu()


def _count(batches: list[Explained]) -> int:
    return sum(len(batch.graphs) for batch in batches)


@dataclass
class Trial:
    """Explaining stops at the time cap, and the measurements then cover the instances so far."""

    model: Method
    data: DataModule
    seconds: float
    capped: bool = False

    def _explain(self, instances: Any, index: Tensor, part_of_cap: float = 1) -> Iterator[Explained]:
        """Batches grow while they are quick, so that a slow method overshoots the cap only a little."""
        deadline, size = time.perf_counter() + self.seconds * part_of_cap, 1
        while len(index):
            started = time.perf_counter()
            if started > deadline:
                self.capped = True
                return
            piece = chunks(index[:size], instances.sizes(index[:size]))[0]
            graphs, index = instances.take(piece).to(self.model.device), index[len(piece) :]
            yield Explained(graphs, self.model.infer(graphs))
            size = (
                FIRST_BATCH * len(piece) if time.perf_counter() - started < self.seconds / 20 else len(piece)
            )

    @cached_property
    def tested(self) -> list[Explained]:
        started = time.perf_counter()
        self.index = self.data.part("test")
        found = list(self._explain(self.data.instances, self.index))
        self.explaining_seconds = time.perf_counter() - started
        self.index = self.index[: _count(found)]
        return found

    def prediction(self) -> Scores:
        started = time.perf_counter()
        return self.model.held_out_scores(self.data, "test") | {"test_seconds": time.perf_counter() - started}

    def _scores(self, with_ablations: bool) -> Scores:
        batches = [self.model.results_of(graphs, found, with_ablations) for graphs, found in self.tested]
        return explanation_scores(joined(batches), self.model.schema.labels)

    def explanation(self) -> Scores:
        scores, count = self._scores(with_ablations=False), len(self.index)
        return {
            "explanation_auc": scores.get("explanation_auc"),
            "explained": count,
            "explained_per_second": count / self.explaining_seconds,
        }

    def checks(self) -> Scores:
        """Those of `test`: the top fifth of the edges against a random fifth."""
        return self._scores(with_ablations=True)

    def faithfulness(self) -> Scores:
        """With the k top edges of each graph kept, or removed. For values both are mean changes."""
        scores: Scores = {}
        for k in KEPT_EDGES:
            kept, removed = [], []
            for graphs, found in self.tested:
                top = top_edges(
                    found.influence, graphs, torch.full_like(graphs.rows, k), shuffled_edges(graphs)
                )
                predict = partial(self.model.predict_keeping, graphs, found.influence)
                kept.append(changed(found.out, predict(top)))
                removed.append(changed(found.out, predict(~top)))
            lost = float(torch.cat(kept).mean())
            scores[f"sufficiency@{k}"] = 1 - lost if self.model.schema.labels.classes else lost
            scores[f"necessity@{k}"] = float(torch.cat(removed).mean())
        return scores

    def stability(self) -> Scores:
        """The explainer that was trained on clean graphs explains the same graphs with edges added."""
        clean = _influences(self.tested)
        graphs, scores = self.data.corpus.graphs.take(self.index), dict[str, float | None]()
        for count in ADDED_EDGES:
            noisy = self.model.schema.featuriser(add_random_edges(graphs, count, seed=0))
            batches = list(self._explain(noisy, noisy.explained, 1 / len(ADDED_EDGES)))
            done = torch.arange(_count(batches))
            influence = _influences(batches)
            again = on_clean_edges(influence, noisy.take(done), graphs.take(done))
            cosine, pearson = similarities(clean[: len(again)], again, graphs.take(done))
            scores |= {f"cosine_distance@{count}": cosine, f"pearson@{count}": pearson}
        return scores

    def explanations_as_data(self) -> Iterator[tuple[int, DataModule]]:
        """For reproducibility: each graph of every split, cut to its top edges and their nodes."""
        data, instances = self.data, self.data.instances
        tested = _count(self.tested)
        if self.explaining_seconds / tested * len(instances.explained) > HOPELESS * self.seconds:
            self.capped = True
            return
        batches = list(self._explain(instances, instances.explained))
        if _count(batches) < len(instances.explained):
            return
        corpus, influence = data.corpus, _influences(batches)
        graphs, parts = (
            instances.take(instances.explained),
            np.full(len(corpus.table), "unused", dtype=object),
        )
        for name, index in data.schema.split.items():
            parts[graphs.rows[index].numpy()] = name
        for percent in KEPT_PERCENT:
            top = top_edges(influence, graphs, share_of_edges(graphs, percent / 100), shuffled_edges(graphs))
            nodes = (graphs.edge_counts == 0)[graphs.batch].index_fill(
                0, graphs.pairs[:, top].flatten(), True
            )
            options: dict[str, Any] = {
                "structure": "none",
                "standardise": False,
                "split": "random",
                "split_column": "our split",
            }
            reduced = GraphDataModule(**data.settings | options)
            table = corpus.table.assign(**{"our split": parts})
            reduced.corpus = replace(corpus, graphs=graphs.part(top, nodes), table=table, structures=None)
            yield percent, reduced
