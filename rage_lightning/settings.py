"""A constructor's arguments as plain, checked values that a checkpoint can hold."""

import inspect
import os
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np

from rage_lightning.errors import InputError, listing


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's and torch's
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value


def constructor_settings(cls: type, arguments: dict[str, Any], leave_out: str = "") -> dict[str, Any]:
    """The arguments of `cls`, picked from its constructor's `locals()`."""
    settings = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        if name not in leave_out.split():
            settings[name], choices = _plain(arguments[name]), get_args(parameter.annotation)
            if get_origin(parameter.annotation) is Literal and settings[name] not in choices:
                raise InputError(f"{name} must be one of {listing(choices)}, not {settings[name]!r}.")
    return settings


def shipped_or_own(path: str) -> Path:
    """A config file of the user's, or else the shipped one of that name."""
    package = Path(__file__).parent
    places = (Path(), package, package.parent)  # the last two: in a wheel, and in a checkout
    found = next((place / path for place in places if (place / path).is_file()), None)
    if found is None:
        raise InputError(f"--config: there is no file {path}.")
    return found


def check_ranges(group: str, settings: dict[str, Any], **ranges: tuple[float, float]) -> None:
    """Both ends are allowed, and so is None."""
    for name, (low, high) in ranges.items():
        if settings[name] is not None and not low <= settings[name] <= high:
            bounds = f"at least {low}" if high == np.inf else f"between {low} and {high}"
            raise InputError(f"--{group}{'.' * bool(group)}{name} must be {bounds}, not {settings[name]}.")


def differences(group: str, stored: dict[str, Any], given: dict[str, Any]) -> list[str]:
    return [
        f"--{group}.{name} was {stored[name]!r} and is now {value!r}"
        for name, value in given.items()
        if name in stored and stored[name] != value
    ]
