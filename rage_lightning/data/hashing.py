"""Integer hashing on tensors, for noise and identities that must not depend on the batch."""

import torch
from torch import Tensor

BITS = 23


def mix(value: Tensor) -> Tensor:
    value = (value ^ (value >> 31)) * 0x2545F4914F6CDD1D + 1  # wraps around
    return value ^ (value >> 29)


def uniform(key: Tensor, place: Tensor | int) -> Tensor:
    """Numbers in (0, 1) that look random, and are a function of the two integers alone."""
    bits = (mix(mix(mix(key) + place)) >> 20) & (2**BITS - 1)
    return (bits.to(torch.float32) + 0.5) / 2**BITS
