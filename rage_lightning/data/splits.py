"""Training, validation and test positions."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rage_lightning.data.labels import Labels
from rage_lightning.errors import InputError

Split = dict[str, Tensor]
PARTS = ("train", "val", "test")
UNUSED = "unused"
EXPLAINER_VALIDATION = 128  # instances
SPELLINGS = {
    UNUSED: UNUSED,
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def _cut(groups: np.ndarray, shares: list[float], seed: int, large_first: bool = False) -> list[Tensor]:
    """Shuffle the groups, and cut after floor(share * n) members for each share in turn."""
    codes, count = torch.from_numpy(pd.factorize(groups)[0]), len(groups)
    sizes = torch.bincount(codes)
    order = torch.randperm(len(sizes), generator=torch.Generator().manual_seed(seed))
    if large_first:  # so that no one group fills half of a small part
        order = order[(sizes[order] <= count / 20).argsort(stable=True)]
    starts = torch.empty_like(order).scatter_(0, order, sizes[order].cumsum(0) - sizes[order])[codes]
    members = starts.argsort(stable=True)
    ends = torch.tensor([int(share * count) for share in shares]).cumsum(0)
    return list(members.tensor_split(torch.searchsorted(starts[members], ends)))


def random_split(groups: np.ndarray, seed: int, large_first: bool = False) -> Split:
    """80/10/10 with each group on one side. For distinct groups this is the RAGE paper's split."""
    return dict(zip(PARTS, _cut(groups, [0.8, 0.1], seed, large_first), strict=True))


def column_split(column: pd.Series, groups: np.ndarray, seed: int) -> Split:
    """The user's split. Without validation rows, a ninth of the training rows serve."""
    parts = column.astype(str).str.strip().str.casefold().map(SPELLINGS)
    if parts.isna().any():
        line = parts.index[parts.isna()][0]
        raise InputError(
            f"Column {column.name!r} holds {column[line]!r} on line {line}. Use train, val or test."
        )
    split = {part: torch.from_numpy(np.flatnonzero(parts == part)) for part in PARTS}
    if not len(split["val"]) and len(train := split["train"]):
        kept, held_out = _cut(groups[train.numpy()], [8 / 9], seed)
        split["train"], split["val"] = train[kept], train[held_out]
    return split


def check_split(split: Split, y: Tensor, labels: Labels) -> None:
    """Refuse a training or validation part that nothing can be learned from or chosen by."""
    remedy = "Add data, or choose the split with --data.split_column or --data.split_seed."
    for part, title in (("train", "training"), ("val", "validation")):
        if not len(split[part]):
            raise InputError(f"The {title} split is empty. {remedy}")
        varied = [len(column[~column.isnan()].unique()) > 1 for column in y[split[part]].T]
        # Among many assays, a rare one may lack a class in validation; the others still steer.
        if not all(varied) if part == "train" else labels.classes and not any(varied):
            target, kind = (labels.targets[varied.index(False)], "class" if labels.classes else "value")
            raise InputError(f"The {title} split has only one {kind} of {target!r}. {remedy}")


def explainer_split(instances: Tensor, labelled: Split, share: float | None, seed: int) -> Split:
    """An explainer's own parts. It needs no labels, so it may validate on instances that it trains on.

    A `share` of 1 is transductive, a lower one inductive, and None follows the labelled split.
    """
    if share is None and all(map(len, labelled.values())):
        return labelled | {"val": labelled["val"][:EXPLAINER_VALIDATION]}
    shuffled = instances[torch.randperm(len(instances), generator=torch.Generator().manual_seed(seed))]
    cut = max(1, round((share or 1) * len(instances)))
    train, test = shuffled[:cut], shuffled[cut:] if cut < len(instances) else instances
    return {"train": train, "val": train[:EXPLAINER_VALIDATION], "test": test.sort().values}
