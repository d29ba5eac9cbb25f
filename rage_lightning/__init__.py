"""Graph predictions, with the edges that they rest on."""

import importlib
from typing import TYPE_CHECKING, Any

from rage_lightning.garbage import without_full_collections

if TYPE_CHECKING:
    from rage_lightning.data.graph_module import GraphDataModule
    from rage_lightning.data.node_module import NodeDataModule
    from rage_lightning.errors import InputError
    from rage_lightning.loading import load
    from rage_lightning.rage.module import RAGE
    from rage_lightning.reporting.pictures import draw
    from rage_lightning.rg.module import RGExplainer

__all__ = ["RAGE", "GraphDataModule", "InputError", "NodeDataModule", "RGExplainer", "draw", "load"]

# Imported on first use, so that `--help` need not wait for torch.
_HOMES = {
    "RAGE": "rage.module",
    "RGExplainer": "rg.module",
    "NodeDataModule": "data.node_module",
    "GraphDataModule": "data.graph_module",
    "InputError": "errors",
    "draw": "reporting.pictures",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with without_full_collections():
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
