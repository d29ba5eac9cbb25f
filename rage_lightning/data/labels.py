"""Label columns as users write them, and their numbers for the model."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rage_lightning.data.corpus import Task
from rage_lightning.errors import InputError, listing

MAX_CLASSES = 100
# Whole numbers with this many distinct values or fewer could be either classes or quantities.
AMBIGUOUS_LEVELS = 10
MISSING = {"", "na", "n/a", "nan", "null", "none", "nd", "n.d.", "#n/a", "-", "?"}
CENSORED = re.compile(r"^(?:[<>≤≥~]=?)\s*[-+]?[\d.,]")
OPPOSITES = [
    ("0", "1"), ("-1", "1"), ("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"),
    ("negative", "positive"), ("neg", "pos"), ("-", "+"),
]  # fmt: skip
NEGATIONS = ("in", "non", "non-", "non ", "non_", "not ", "not_", "un", "im")


def _numbers(text: pd.Series) -> pd.Series:
    """NaN where a cell is no finite number. A comma is a decimal mark, unless it may group digits."""
    text = text.str.replace("\N{MINUS SIGN}", "-")
    with_comma = text[text.str.fullmatch(r"[-+]?\d*,\d+(e[-+]?\d+)?")]
    if not with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
        text = text.mask(text.index.isin(with_comma.index), text.str.replace(",", "."))
    elif len(with_comma):
        raise InputError(
            f"{with_comma.iloc[0]!r} on line {with_comma.index[0]} could hold a decimal comma or a "
            "thousands separator. Write numbers with a decimal point and no separator."
        )
    return pd.to_numeric(text, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)


def parse_cells(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's comparable form, blank if missing, and its number or NaN. `1.0` reads as `1`."""
    text = column.astype(str).fillna("").str.strip().str.casefold()
    missing = MISSING - {"-"} if (text == "+").any() else MISSING
    text = text.mask(text.isin(missing), "")
    numbers = _numbers(text)
    whole = (numbers % 1 == 0) & (numbers.abs() < 2**53)
    return text.mask(whole, numbers[whole].astype("int64").astype(str)), numbers


def _key(label: object) -> str:
    return "-" if label == "-" else parse_cells(pd.Series([label]))[0].iloc[0]


def _infer_task(name: str, text: pd.Series, numbers: pd.Series) -> Task:
    given = text != ""
    numeric = numbers.notna() | text.str.contains(CENSORED)
    if numeric.sum() <= given.sum() / 2:
        dressed = text[~numeric & text.str.match(r"\W*\d")]  # such as (0.5) or 12 nM
        if len(dressed) > given.sum() / 4 and dressed.nunique() > AMBIGUOUS_LEVELS:
            raise InputError(
                f"Column {name!r} holds {dressed.iloc[0]!r} on line {dressed.index[0]}, and more like it. "
                "Write plain numbers, or use --data.task classification if these are classes."
            )
        return "classification"
    levels = numbers.dropna().unique()
    if (levels % 1 != 0).any() or len(levels) > AMBIGUOUS_LEVELS:
        return "regression"
    if len(levels) <= 2:
        return "classification"
    raise InputError(
        f"Column {name!r} holds {len(levels)} whole numbers, which could be classes or quantities. "
        "Say which with --data.task classification or --data.task regression."
    )


def _class_names(name: str, column: pd.Series, text: pd.Series, numbers: pd.Series) -> list[str]:
    """Numbered classes in order, or else each class as it is most often spelled, alphabetically."""
    given = text != ""
    if numbers.notna().sum() > given.sum() / 2:
        names = list(text[numbers.dropna().drop_duplicates().sort_values().index])
    else:
        spellings = column[given].astype(str).str.strip().groupby(text[given])
        names = [str(group.mode().iloc[0]) for _, group in spellings]
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"Column {name!r} has {len(names)} distinct labels ({listing(names)}), and classification "
            f"needs 2 to {MAX_CLASSES}. Check --data.target, or use --data.task regression."
        )
    return names


def _positive(name: str, classes: list[str], wanted: str | None) -> int:
    keys = [_key(label) for label in classes]
    if len(keys) > 2:
        return -1
    if wanted is not None and _key(wanted) in keys:
        return keys.index(_key(wanted))
    for positive in (0, 1) if wanted is None else ():
        yes, no = keys[positive], keys[1 - positive]
        negated = no in [prefix + yes for prefix in NEGATIONS]
        if negated or (no, yes) in OPPOSITES or (no == yes[:-1] + "-" and yes.endswith("+")):
            return positive
    raise InputError(
        f"Column {name!r} has the labels {classes[0]!r} and {classes[1]!r}. "
        "Name the positive one with --data.positive_label."
    )


@dataclass
class Labels:
    """The meaning of the model's outputs. Stored in the checkpoint."""

    targets: list[str]
    classes: list[list[str]] = field(default_factory=list)  # per target; empty for regression
    positive: list[int] = field(default_factory=list)  # per target; -1 with more than two classes
    mean: list[float] = field(default_factory=list)  # per regression target, on the training set
    scale: list[float] = field(default_factory=list)

    @classmethod
    def infer(cls, table: pd.DataFrame, task: Task | None, positive_label: str | None) -> "Labels":
        cells = {name: parse_cells(table[name]) for name in table}
        if empty := [name for name, (text, _) in cells.items() if (text == "").all()]:
            raise InputError(f"Column {empty[0]!r} has no labels. Check --data.target.")
        tasks = {task or _infer_task(name, *cells[name]) for name in table}
        if len(tasks) > 1:
            raise InputError("The targets mix classes and quantities. Train one model for each kind.")
        labels = cls(list(table))
        if tasks == {"classification"}:
            for name in table:
                labels.classes.append(_class_names(name, table[name], *cells[name]))
                labels.positive.append(_positive(name, labels.classes[-1], positive_label))
        return labels

    @property
    def width(self) -> int:
        """Outputs per target: the largest number of classes, or 1 for regression."""
        return max(map(len, self.classes), default=1)

    def encode(self, table: pd.DataFrame) -> tuple[Tensor, dict[int, str]]:
        """(rows, targets) class numbers or values, NaN if unusable, and by row why that is so."""
        columns, unusable = [], {}
        for k, name in enumerate(self.targets):
            text, y = parse_cells(table[name])
            if self.classes:
                y = text.map({_key(label): c for c, label in enumerate(self.classes[k])})
            written = table[name].astype(str).fillna("").str.strip()
            for row in np.flatnonzero(y.isna() & (written != "")):
                kind = "censored" if CENSORED.match(text.iloc[row]) else "not a usable label"
                unusable[int(row)] = f"{written.iloc[row]!r} in {name} is {kind}"
            columns.append(y.to_numpy(dtype=float))
        return torch.from_numpy(np.stack(columns, 1)).float(), unusable

    def fit_scale(self, y: Tensor) -> None:
        if not self.classes:
            values = y.double().numpy()
            self.mean, self.scale = np.nanmean(values, 0).tolist(), np.nanstd(values, 0).tolist()

    def scaled(self, y: Tensor) -> Tensor:
        """Labels (G, targets) as the model is trained on them."""
        return y if self.classes else (y - y.new_tensor(self.mean)) / y.new_tensor(self.scale)

    def reported(self, out: Tensor, original: Tensor) -> Tensor:
        """(G, targets): the value, or the probability of the positive class.

        Without a positive class, that of the class which `original` predicts.
        """
        if not self.classes:
            return out[..., 0]
        positive = torch.tensor(self.positive, device=out.device)
        chosen = torch.where(positive < 0, original.argmax(-1), positive)
        return out.softmax(-1).gather(-1, chosen[..., None])[..., 0]

    def unscaled(self, out: Tensor) -> Tensor:
        """Raw outputs (G, targets * width) as (G, targets, width) logits, or values in their units."""
        out = out.reshape(len(out), len(self.targets), self.width)
        if not self.classes:
            return out * out.new_tensor(self.scale)[:, None] + out.new_tensor(self.mean)[:, None]
        counts = out.new_tensor([len(names) for names in self.classes])
        return out.masked_fill(torch.arange(self.width, device=out.device) >= counts[:, None], -1e9)
