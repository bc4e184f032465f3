"""The advantage actor-critic objective (Mnih et al., 2016)."""

import numpy as np
from torch import Tensor


def compute_advantages(
    rewards: np.ndarray, values: np.ndarray, ended: np.ndarray, discount: float, gae_lambda: float
) -> np.ndarray:
    """Compute (steps, rooms) generalised advantage estimates (Schulman et al., 2016).

    Args:
        rewards: (steps, rooms).
        values: (steps + 1, rooms). The last row is the bootstrap value after the last step.
        ended: (steps, rooms): whether the step ended its trial.
        discount: The discount factor γ.
        gae_lambda: λ. With 1, the advantages are Mnih et al.'s n-step returns minus the values.
    """
    discounts = discount * ~ended
    advantages = rewards + discounts * values[1:] - values[:-1]  # the TD errors, accumulated in place below
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += gae_lambda * discounts[step] * advantages[step + 1]
    return advantages


def compute_total_loss(
    log_policy: Tensor, values: Tensor, actions: Tensor, advantages: Tensor, value_cost: float, entropy_cost: float
) -> Tensor:
    """Compute the policy loss plus the value loss minus the entropy bonus, summed over the batch.

    Args:
        log_policy: (batch, actions) log-probabilities.
        values: (batch,) value estimates.
        actions: (batch,) indices of the actions taken.
        advantages: (batch,), without gradient.
        value_cost: The coefficient of the squared error of `values`.
        entropy_cost: The coefficient of the policy's entropy.
    """
    returns = advantages + values.detach()
    policy_loss = -(log_policy.gather(1, actions[:, None])[:, 0] * advantages).sum()
    entropy = -(log_policy.exp() * log_policy).sum()
    value_loss = (returns - values).square().sum()
    return policy_loss + value_cost * value_loss - entropy_cost * entropy
