"""The checkpoint file: Lightning's, with one entry of ours. Reading it never runs code."""

import os
import pickle
from pathlib import Path
from typing import Any

import torch

from rage_lightning.errors import InputError

KEY = "rage_lightning"
FORMAT_VERSION = 2
# What format 1 left unsaid, because it was not yet an option.
_FORMAT_1_SETTINGS: dict[str, dict[str, Any]] = {
    "RAGE": {"steadiness": 0.0},
    "GIB": {"information_weight": 0.1},
    "GIBEdge": {"information_weight": 0.1},
    "GSAT": {"attention": "edges"},
    "LDSGNN": {"inner_lr": 0.02, "restart_steps": 400},
    "ProtGNN": {"cluster_weight": 0.1, "separation_weight": 0.05},
}


def _migrate(entry: dict[str, Any]) -> None:
    """To the present format, in place. An explainer's entry holds that of its target."""
    if entry["format_version"] == 1:
        entry["model"]["settings"] |= _FORMAT_1_SETTINGS.get(entry["model"]["class"], {})
    entry["format_version"] = FORMAT_VERSION
    if target := entry["schema"]["target"].get("entry"):
        _migrate(target)


def own_entry(checkpoint: Any, path: object = "The file") -> dict[str, Any]:
    entry = checkpoint.get(KEY) if isinstance(checkpoint, dict) else None
    if not isinstance(entry, dict) or not isinstance(entry.get("format_version"), int):
        raise InputError(f"{path} is not a rage_lightning checkpoint. Give a run's best.ckpt or last.ckpt.")
    if entry["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {entry['format_version']}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade rage_lightning."
        )
    _migrate(entry)
    return entry


def read_checkpoint(path: str | os.PathLike) -> dict[str, Any]:
    if not Path(path).is_file():
        raise InputError(f"There is no checkpoint at {path}. Give a run's best.ckpt or last.ckpt.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        OSError,
        KeyError,
        IndexError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path} is damaged, cut short or not a rage_lightning checkpoint. Copy it again."
        ) from error
    own_entry(checkpoint, path)
    return checkpoint


def write_atomically(path: Path, content: bytes) -> None:
    """A kill or a full disk leaves the old file whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"Could not write {path}: {error.strerror}. Any earlier copy is intact.") from error
