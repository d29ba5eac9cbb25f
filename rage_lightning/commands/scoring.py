"""`validate` and `test`."""

import json
from pathlib import Path
from typing import Any

from rage_lightning.commands.trainers import make_trainer, say
from rage_lightning.data.base import DataModule
from rage_lightning.evaluation.faithfulness import health_warnings
from rage_lightning.evaluation.scores import Scores
from rage_lightning.training.checkpoints import write_atomically
from rage_lightning.training.method import Method


def describe(scores: Scores, model: Method) -> str:
    width = max(map(len, scores), default=0)
    lines = [
        f"  {name:<{width}}  {'undefined' if value is None else format(value, '.4g')}"
        for name, value in scores.items()
    ]
    warnings = health_warnings(scores) if model.explains else []
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in warnings)])


def validate(model: Method, data: DataModule, options: dict[str, Any]) -> None:
    trainer = make_trainer(options)
    data.adopt(model.schema)
    trainer.validate(model, data, verbose=False)
    say(trainer, describe(model.scores, model))


def test(
    model: Method, data: DataModule, options: dict[str, Any], run_folder: Path, output: Path | None
) -> None:
    trainer = make_trainer(options)
    is_own = data.adopt(model.schema)
    say(trainer, data.summary())
    trainer.test(model, data, verbose=False)
    scores = model.scores
    if not is_own:
        scores = scores | {"test/overlap_with_training": data.overlap_with_training()}
    file = output if output and output.suffix == ".json" else (output or run_folder) / "metrics.json"
    say(trainer, describe(scores, model))
    if trainer.is_global_zero:
        write_atomically(file, f"{json.dumps(scores, indent=2)}\n".encode())
    say(trainer, f"Wrote {file}")
