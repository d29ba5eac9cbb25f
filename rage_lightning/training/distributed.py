"""Averages and gathers across processes.

DDP's own reduction cannot serve: it misses `torch.autograd.grad`, needs every parameter in every
pass, and knows nothing of the inner weights. One all-reduce per step covers all of these.
"""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

import torch
from torch import Tensor, distributed


def _is_active() -> bool:
    return distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1


@torch.no_grad()
def average_in_place(tensors: Sequence[Tensor], took_part: bool) -> None:
    """Replace each tensor by its mean over the ranks that had data. All ranks must call this."""
    if not _is_active():
        return
    flat = torch.cat([tensor.flatten() for tensor in tensors] + [tensors[0].new_ones(1)]) * took_part
    distributed.all_reduce(flat)
    if flat[-1]:
        means = (flat[:-1] / flat[-1]).split([tensor.numel() for tensor in tensors])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view_as(tensor))


def gather_batches(own: list[Any]) -> list[Any]:
    """Every rank's per-batch results, in the order in which the batches were dealt."""
    if not _is_active():
        return own
    everyone: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(everyone, own)
    return [result for result in chain.from_iterable(zip_longest(*everyone)) if result is not None]
