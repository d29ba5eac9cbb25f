"""The Trainer that the commands use."""

import os
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from rage_lightning.errors import InputError


def make_trainer(
    options: dict[str, Any], *callbacks: Callback, folder: Path | None = None
) -> Trainer:
    """With a run folder it logs there. Without one it writes and shows nothing."""
    own = options.get("callbacks") or []
    options = options | {"callbacks": [*(own if isinstance(own, list) else [own]), *callbacks]}
    if folder is None:
        options |= {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    else:
        options["default_root_dir"] = os.fspath(folder)
        if options.get("logger") in (None, True):
            options["logger"] = TensorBoardLogger(
                folder, "tensorboard", "", default_hp_metric=False
            )
    try:
        return Trainer(**options)
    except (MisconfigurationException, ValueError) as error:
        raise InputError(f"The --trainer options do not work here: {error}") from error


def say(trainer: Trainer, text: str) -> None:
    if trainer.is_global_zero:
        print(text, flush=True)
