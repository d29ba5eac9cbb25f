"""The methods and data sets of a comparison, by name or by class path."""

import pkgutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jsonargparse import get_loader

from rage_lightning.errors import InputError, listing
from rage_lightning.loading import own_classes
from rage_lightning.settings import shipped_or_own

PAPER = "configs/rage/variants/paper.yaml"
NAMED: dict[str, dict[str, Any]] = {
    "RG-Explainer": {"class_path": "RGExplainer"},
    "RG-Explainer-paper": {"class_path": "RGExplainer", "configs": ["configs/rg/variants/paper.yaml"]},
    "RAGE-paper": {"class_path": "RAGE", "configs": [PAPER]},
    "RAGE-single": {"class_path": "RAGE", "configs": [PAPER, "configs/rage/variants/single.yaml"]},
    "RAGE-keep": {"class_path": "RAGE", "configs": [PAPER, "configs/rage/variants/keep.yaml"]},
    "GIB-edge": {"class_path": "GIBEdge"},
    "LDS-GNN": {"class_path": "LDSGNN"},
    "VIB-GSL": {"class_path": "VIBGSL"},
    "random": {"class_path": "RandomExplainer"},
}
FILE_NAMES = {"sunglasses": "faces*"}


@dataclass
class Recipe:
    """A method of a comparison.

    Args:
        name: In the results. It also chooses the method, unless `like` or `class_path` does.
        like: The name of a method to start from.
        class_path: A subclass of `Method`, such as one of `Classifier` or `EdgeScorer`.
        configs: Overlays, as for `fit`.
        model: The method's options.
        data: Data options for this method alone.
        epochs: Of the main phase.
    """

    name: str
    like: str | None = None
    class_path: str | None = None
    configs: list[str] = field(default_factory=list)
    model: dict[str, Any] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)
    epochs: int | None = None

    def resolved(self) -> "Recipe":
        """With its class named, and its overlays folded in."""
        base = self.like or self.name.partition("@")[0]
        known = {} if self.class_path else NAMED.get(base, {"class_path": base})
        found = Recipe(self.name, class_path=self.class_path or known["class_path"])
        for path in (*known.get("configs", ()), *self.configs):
            config = get_loader("yaml")(shipped_or_own(path).read_text())  # unlike PyYAML, it reads 1e-3
            for own, key in ((found.model, "model"), (found.data, "data")):
                own |= config.get(key, {}).get("init_args", config.get(key, {}))
            found.epochs = config.get("trainer", {}).get("max_epochs", found.epochs)
        found.model |= self.model
        found.data |= self.data
        found.epochs = self.epochs or found.epochs
        return found


@dataclass
class DataSet:
    """A data set of a comparison.

    Args:
        name: In the results.
        data: Its options. They come before a method's own.
        class_path: GraphDataModule, NodeDataModule, or a subclass of one.
        methods: Options by method name, for this data set alone.
    """

    name: str
    data: dict[str, Any] = field(default_factory=dict)
    class_path: str = "GraphDataModule"
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)

    def located(self, root: Path | None) -> dict[str, Any]:
        """Its options, with the path of a copy under `root` if there is one."""
        name = self.data.get("name")
        if root is None or not name or "path" in self.data:
            return self.data
        pattern = FILE_NAMES.get(name, name)
        found = [path for depth in range(3) for path in sorted(root.glob("*/" * depth + pattern))]
        return self.data | {"path": str(found[0].resolve())} if found else self.data


def find_class(path: str) -> Any:
    try:
        return own_classes().get(path) or pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        names = sorted({*NAMED, *own_classes()} - {own["class_path"] for own in NAMED.values()} | {"RAGE"})
        raise InputError(
            f"Unknown name {path!r}. Give a class path, or one of {listing(names, 40)}."
        ) from error
