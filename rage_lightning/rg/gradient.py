"""RG-Explainer's equations 8 and 9: what each action was worth."""

from collections.abc import Callable

import torch
from torch import Tensor

from rage_lightning.rg.episodes import Decisions, Episodes


def rollout_values(
    episodes: Episodes,
    decisions: Decisions,
    reward: Tensor,
    rollouts: int,
    finish: Callable[[Episodes], Tensor],
) -> Tensor:
    """Equation 9: Q for each decision, as the mean reward of fresh completions.

    An episode's last decision, and any without `rollouts`, is worth the episode's own reward.
    """
    values = reward[decisions.episode]
    early = (decisions.size < episodes.sizes[decisions.episode]).nonzero()[:, 0]  # not STOP
    if rollouts and len(early):
        repeated = early.repeat_interleave(rollouts)
        prefixes = episodes.take(decisions.episode[repeated]).cut(decisions.size[repeated] + 1)
        values[early] = finish(prefixes).view(-1, rollouts).mean(1)
    return values


def advantages(values: Tensor, decisions: Decisions, reward: Tensor, group: int) -> Tensor:
    """Values against the mean reward of the same seed's other episodes, in units of their spread."""
    rewards = reward.view(-1, group)
    baseline = ((rewards.sum(1, keepdim=True) - rewards) / (group - 1)).flatten()
    spread = rewards.std(1, keepdim=True)
    unit = (spread + spread.mean() + torch.finfo(spread.dtype).eps).expand_as(rewards).flatten() / 2
    return (values - baseline[decisions.episode]) / unit[decisions.episode]
