"""Trying a user's model on a little of the data, to learn what it takes and returns."""

import torch

from rage_lightning.data.balls import Balls
from rage_lightning.data.base import DataModule
from rage_lightning.data.features import Featuriser
from rage_lightning.data.labels import Labels
from rage_lightning.data.schema import Given
from rage_lightning.errors import InputError
from rage_lightning.targets.foreign import ForeignTarget

SAMPLE = 16


def _labels(own: Labels | None, targets: int, width: int) -> Labels:
    """The data's own labels where they fit the model's outputs, and otherwise numbered ones."""
    if width == 1:
        names = own.targets if own and len(own.targets) == targets else [f"output{k}" for k in range(targets)]
        return Labels(names, mean=[0.0] * targets, scale=[1.0] * targets)
    if own and len(own.targets) > 1:
        raise InputError(
            "A target of your own can be explained for one class label. Name it with --data.target."
        )
    if own and own.width == width:
        return own
    return Labels(
        own.targets if own else ["output"], [list(map(str, range(width)))], [1 if width == 2 else -1]
    )


def probe(target: ForeignTarget, data: DataModule, layer: str | None) -> tuple[Given, int, int]:
    """What the model dictates (it gets the features as they are), its hops and its embedding's width."""
    corpus, featuriser = data.corpus, Featuriser.unchanged(data.corpus.graphs)
    graphs = featuriser(corpus.graphs)
    count = len(graphs.x) if data.on_nodes else len(graphs)
    index = torch.linspace(0, count - 1, min(SAMPLE, count)).long()
    sample = (Balls(graphs.with_(y=graphs.x[:, :0]), 1, index) if data.on_nodes else graphs).take(index)
    is_labelled = data.settings["target"] or (
        corpus.targets and corpus.table[corpus.targets].nunique().min() > 1
    )
    own = data.infer_labels() if is_labelled else None
    task = data.settings["task"] or corpus.task if corpus.targets else data.settings["task"]
    hops = target.examine(sample, layer, not own.classes if own else task and task == "regression")
    with torch.no_grad():
        out, embedding = target.observe(sample)
    return (Given(_labels(own, *out.shape[1:]), featuriser, corpus.vocabulary), hops, embedding.size(1))
