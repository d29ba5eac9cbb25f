"""`report`: one page for a colleague."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rage_lightning.commands.trainers import make_trainer, say
from rage_lightning.data.base import DataModule
from rage_lightning.errors import InputError
from rage_lightning.evaluation.scores import Scores
from rage_lightning.rage.module import RAGE
from rage_lightning.settings import check_ranges
from rage_lightning.training.checkpoints import write_atomically
from rage_lightning.training.explaining import Explaining
from rage_lightning.training.method import Method

MAX_GALLERY = 2000
SEARCHED_MOLECULES = 5000


def _spread(index: Tensor, count: int) -> Tensor:
    """At most `count` members, evenly spaced."""
    return index[torch.linspace(0, len(index) - 1, min(count, len(index))).round().long()]


def _plain_scores(model: RAGE, data: DataModule, options: dict[str, Any]) -> Scores:
    from rage_lightning.baselines.classifiers.plain import matching

    torch.manual_seed(model.schedule.seed)
    plain = matching(model)
    trainer = make_trainer(options | {"max_epochs": options.get("max_epochs") or model.default_epochs})
    say(trainer, "Training the matching plain GNN")
    trainer.fit(plain, data)
    trainer.test(plain, data, verbose=False)
    return plain.scores


def report(
    model: Method,
    data: DataModule,
    options: dict[str, Any],
    output: Path,
    *,
    gallery: int = 60,
    plain: bool = False,
) -> None:
    """The page's content.

    Args:
        gallery: How many pictures to draw, evenly spaced through the rows.
        plain: Also train the same GNN without an explainer, and show its scores beside ours.
    """
    from rage_lightning.reporting import page  # matplotlib is slow to import

    check_ranges("", {"gallery": gallery}, gallery=(1, MAX_GALLERY))
    if not isinstance(model, Explaining):
        raise InputError(f"{type(model).__name__} gives no explanations to report. Use `test`.")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output must be an .html file, not {output}.")
    trainer, labels = make_trainer(options), model.schema.labels
    is_own = data.adopt(model.schema)
    if plain and not (is_own and isinstance(model, RAGE)):
        raise InputError("--plain needs a RAGE checkpoint and the data that it was trained on.")
    everything, tested, scores = data.instances.explained, data.part("test"), {}
    if len(tested):
        trainer.test(model, data, verbose=False)
        scores[type(model).__name__] = model.scores
    if plain and isinstance(model, RAGE):
        scores["Plain GNN"] = _plain_scores(model, data, options)
    if not trainer.is_global_zero:
        return
    in_scope, corpus, fragments = (tested if is_own and len(tested) else everything, data.corpus, None)
    if corpus.kind == "molecule":
        searched = _spread(everything, SEARCHED_MOLECULES)
        explanations = model.explain_rows(corpus, data.instances, searched)
        fragments = page.fragments(explanations, data.labels_of(searched), labels)
    drawn = model.explain_rows(corpus, data.instances, _spread(in_scope.sort().values, gallery))
    html = page.render(
        corpus,
        labels,
        scores,
        method=type(model).__name__,
        summary=data.summary(),
        total=len(in_scope),
        scope="test rows" if in_scope is tested else "rows",
        fragments=fragments,
        cards=page.cards(drawn, corpus, labels),
    )
    write_atomically(output, html.encode())
    say(trainer, f"Wrote {output}")
