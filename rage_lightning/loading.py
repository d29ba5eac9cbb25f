"""Rebuilding a model and its data from a checkpoint alone."""

import os
from typing import Any

import rage_lightning
from rage_lightning.data.base import DataModule
from rage_lightning.errors import InputError
from rage_lightning.nn.backbones import BUILT_IN
from rage_lightning.settings import differences
from rage_lightning.training.checkpoints import KEY, own_entry, read_checkpoint

# Options whose value may be imported. A checkpoint's word is taken only for the built-in names.
CLASS_OPTIONS = ("backbone", "explainer_backbone", "target")
PER_FILE = ("path", "smiles_column", "truth_smarts", "batch_size", "instances")


def _names_a_class(option: str, value: Any) -> bool:
    if option == "target":  # the model of a .ckpt target is stored along with its explainer
        return value is not None and not str(value).lower().endswith(".ckpt")
    return value not in (None, *BUILT_IN)


def own_classes() -> dict[str, Any]:
    """The only classes that a checkpoint can name."""
    from rage_lightning import baselines  # which use this module for their targets

    ours = ("RAGE", "RGExplainer", "GraphDataModule", "NodeDataModule")
    homes = dict.fromkeys(ours, rage_lightning) | dict.fromkeys(baselines.__all__, baselines)
    return {name: getattr(home, name) for name, home in homes.items()}


def own_class(name: str) -> Any:
    if name not in (classes := own_classes()):
        raise InputError(f"The checkpoint was made by {name}, which is not a class of rage_lightning.")
    return classes[name]


def blank_model(entry: dict[str, Any], supplied: dict[str, Any]) -> Any:
    """The model that a checkpoint's entry describes, without its weights."""
    stored = entry["model"]
    settings = stored["settings"]
    foreign = [option for option in CLASS_OPTIONS if _names_a_class(option, settings.get(option))]
    for option in set(foreign) - set(supplied):
        raise InputError(
            f"This model uses your own {option}, {settings[option]}, and a checkpoint never imports code. "
            f"Supply it again: load(path, {option}=...) or --model.{option}."
        )
    fixed = {name: v for name, v in supplied.items() if name not in (*foreign, "target_weights")}
    if conflicts := differences("model", settings, fixed):
        raise InputError(f"The checkpoint fixes the model's options: {'; '.join(conflicts)}. Leave that out.")
    model = own_class(stored["class"])(**settings | supplied)
    model.on_load_checkpoint({KEY: entry})
    return model


def model_from(checkpoint: dict[str, Any], supplied: dict[str, Any]) -> Any:
    model = blank_model(own_entry(checkpoint), supplied)
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        raise InputError(f"The checkpoint's weights do not fit this model. {error}") from error
    return model.eval()


def data_from(checkpoint: dict[str, Any], supplied: dict[str, Any], may_differ: bool = False) -> DataModule:
    """With `may_differ`, a supplied path is taken for a new file rather than for the moved original."""
    stored = own_entry(checkpoint)["data"]
    settings = stored["settings"]
    if stored["in_memory"] and not supplied.get("path"):
        raise InputError(
            "This model was trained on graphs in memory. Supply them again in Python, or give --data.path."
        )
    free = {name: value for name, value in supplied.items() if name in PER_FILE}
    fixed = {name: value for name, value in supplied.items() if name not in PER_FILE}
    if conflicts := differences("data", settings, fixed):
        raise InputError(f"The checkpoint fixes these options: {'; '.join(conflicts)}. Leave that out.")
    if supplied.get("path"):
        dropped = ("smiles_column", "noise_edges", "instances") if may_differ else ("smiles_column",)
        settings = {name: value for name, value in settings.items() if name not in dropped}
    data = own_class(stored["class"])(**settings | free)
    data.may_differ = may_differ and bool(supplied.get("path"))
    return data


def load(path: str | os.PathLike, **supplied: Any) -> Any:
    """The model in a checkpoint, on the CPU and in evaluation mode.

    A checkpoint rebuilds only this package's classes. Pass your own again, as in
    `load(path, backbone=MyGNN)` or `load(path, target=my_gnn)`.
    """
    return model_from(read_checkpoint(path), supplied)
