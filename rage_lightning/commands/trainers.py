"""The Trainer that the commands use."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from rage_lightning.errors import InputError


def quieten_libraries() -> None:
    """Lightning's advice is about loaders and hardware that these commands choose for themselves."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"(lightning|torch|jsonargparse|torch_geometric)\b")


def make_trainer(options: dict[str, Any], *callbacks: Callback, folder: Path | None = None) -> Trainer:
    """With a run folder it logs there. Without one it writes and shows nothing."""
    own = options.get("callbacks") or []
    options = options | {"callbacks": [*(own if isinstance(own, list) else [own]), *callbacks]}
    # Lightning would also pick Apple's GPU, which lacks float64.
    if options.get("accelerator", "auto") == "auto":
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if folder is None:
        options |= dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
        options["enable_checkpointing"] = any(isinstance(c, Checkpoint) for c in callbacks)
    else:
        options["default_root_dir"] = os.fspath(folder)
        if options.get("logger") in (None, True):
            options["logger"] = TensorBoardLogger(folder, "tensorboard", "", default_hp_metric=False)
    try:
        return Trainer(**options)
    except (MisconfigurationException, ValueError) as error:
        raise InputError(f"The --trainer options do not work here: {error}") from error


def say(trainer: Trainer, text: str) -> None:
    if trainer.is_global_zero:
        print(text, flush=True)
