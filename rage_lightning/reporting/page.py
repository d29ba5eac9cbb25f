"""The report's content, and its rendering as one HTML file that needs no network."""

import base64
import io
import math
from typing import Any

import jinja2
import numpy as np
import torch
from matplotlib.colors import to_hex
from PIL import Image
from torch import Tensor
from torch_geometric.explain import Explanation

from rage_lightning.data.corpus import Corpus
from rage_lightning.data.labels import Labels
from rage_lightning.evaluation.faithfulness import TOP_SHARE, health_warnings
from rage_lightning.evaluation.scores import Scores
from rage_lightning.reporting.outputs import prediction_columns
from rage_lightning.reporting.pictures import COLOURS, NETWORK_COLOURS, draw
from rage_lightning.reporting.substructures import Fragment, recurring

SHOWN_FRAGMENTS = 12
SHOWN_COLUMNS = 8
SCORE_NAMES = {"auc": "AUC", "ap": "Average precision", "accuracy": "Accuracy", "rmse": "RMSE", "r2": "R²"}
_TOP = f"{TOP_SHARE:.0%} of the edges"
CHECKS = {
    "sufficiency": f"Predictions that stay when only {_TOP} are kept (higher is better)",
    "necessity": f"Predictions that change when {_TOP} are removed (higher is better)",
    "sufficiency_change": f"Mean change when only {_TOP} are kept (lower is better)",
    "necessity_change": f"Mean change when {_TOP} are removed (higher is better)",
    "explanation_auc": "AUC against the known explanation",
    "no_edges_auc": "AUC with no edges at all",
    "no_edges_rmse": "RMSE with no edges at all",
    "sparsity": "Sparsity: one minus the mean influence",
}


def _embedded(picture: Image.Image) -> str:
    picture.quantize(128).save(buffer := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def cards(explanations: list[Explanation], corpus: Corpus, labels: Labels) -> list[dict[str, Any]]:
    """The gallery: each picture with its prediction, and the first of the user's own columns."""
    found = []
    for explanation in explanations:
        out = explanation.prediction.view(1, len(labels.targets), -1)
        results = {name: column[0] for name, column in prediction_columns(out, labels).items()}
        own = corpus.table.iloc[explanation.row]
        names = dict.fromkeys([*own.index[:SHOWN_COLUMNS], *own.index.intersection(labels.targets)])
        found.append(
            {
                "row": explanation.row,
                "picture": _embedded(draw(explanation)),
                "value": float(labels.reported(out, out)[0, 0]),
                "influence": float(explanation.edge_mask.mean().nan_to_num()),
                "results": results,
                "columns": {name: str(own[name]) for name in names},
            }
        )
    return found


def fragments(explanations: list[Explanation], y: Tensor, labels: Labels) -> dict[str, Any]:
    """Recurring fragments, first those whose molecules lie furthest above the rest in the first target.

    The measure is the label where it is known, and otherwise the prediction.
    """
    out = torch.stack([e.prediction.view(len(labels.targets), -1) for e in explanations])
    has_labels, positive = (not y[:, 0].isnan().all(), max(labels.positive[0], 0) if labels.classes else 0)
    values = y[:, 0] if has_labels else out[:, 0].argmax(-1).float() if labels.classes else out[:, 0, 0]
    if labels.classes:
        values = torch.where(values.isnan(), values, values == positive)
    overall = float(values.nanmean())

    def mean(fragment: Fragment) -> float:
        return float(values[fragment.members].nanmean().nan_to_num(overall))

    def described(fragment: Fragment) -> dict[str, Any]:
        example = explanations[fragment.members[0]]
        marked = Explanation(
            molecule=example.molecule,
            edge_index=torch.tensor(fragment.bonds).T,
            edge_mask=torch.ones(len(fragment.bonds)),
        )
        return {
            "smiles": fragment.smiles,
            "count": len(fragment.members),
            "mean": mean(fragment),
            "picture": _embedded(draw(marked)),
        }

    ranked = sorted(recurring(explanations), key=lambda f: (overall - mean(f)) * math.sqrt(len(f.members)))
    raising = [f for f in ranked if mean(f) >= overall][:SHOWN_FRAGMENTS]
    lowering = [f for f in reversed(ranked) if mean(f) < overall][: SHOWN_FRAGMENTS // 2]
    measure = (
        f"share with {labels.targets[0]} = {labels.classes[0][positive]}"
        if labels.classes
        else f"mean {labels.targets[0]}"
    )
    return {
        "molecules": len(explanations),
        "measure": measure + " (predicted)" * (not has_labels),
        "overall": overall,
        "groups": {
            "Above the rest": list(map(described, raising)),
            "Below the rest": list(map(described, lowering)),
        },
    }


def _number(value: object) -> str:
    if value is None:
        return "undefined"
    return f"{value:.3g}" if isinstance(value, float | np.floating) else str(value)


def render(corpus: Corpus, labels: Labels, scores: dict[str, Scores], **content: Any) -> str:
    """`scores` holds each model's, starting with the one that is explained."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["number"] = _number
    plain = {model: {k.removeprefix("test/"): v for k, v in own.items()} for model, own in scores.items()}
    own = next(iter(plain.values()), {})
    names = SCORE_NAMES | {
        f"{key}_{target}": f"{SCORE_NAMES[key]}, {target}"
        for key in ("auc", "rmse")
        for target in labels.targets
    }
    colours = NETWORK_COLOURS if corpus.kind == "network" else COLOURS
    return environment.get_template("report.html").render(
        title=corpus.name,
        models=list(plain),
        scores={name: [s.get(key) for s in plain.values()] for key, name in names.items() if key in own},
        checks={name: (own[key], own.get(f"{key}_random", "")) for key, name in CHECKS.items() if key in own},
        warnings=health_warnings(own),
        legend=", ".join(to_hex(colours(value)) for value in (0.0, 0.5, 1.0)),
        value_name="probability" if labels.classes else "prediction",
        **content,
    )
