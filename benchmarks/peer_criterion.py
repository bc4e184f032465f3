"""Stable-Baselines3 on the task of throughput.yaml's size `criterion`, through the Gymnasium adapter.

peer_criterion.py A2C|PPO SEED SECONDS prints the seconds to 95% over 1,000 trials (inf if stopped), and its accuracy.
"""

import sys
import time
from collections import deque
from pathlib import Path
from typing import Any

import stable_baselines3
from stable_baselines3.common.vec_env import VecEnv
from torch.nn import ReLU

from wuglab.api import vector_environment
from wuglab.engine.rollout.batched_environment import compute_correctness
from wuglab.subjects.a3c.presets import PRESETS

PROTOCOL = Path(__file__).with_name("throughput.yaml")
COMMON_SETTINGS = {"gamma": 0.9, "gae_lambda": 0.6, "learning_rate": 7e-4}
POLICY = {"net_arch": [256, 256], "activation_fn": ReLU, "optimizer_kwargs": {"eps": 1e-6}}
SETTINGS = {
    "A2C": {"n_steps": 2, "ent_coef": 0.01, "vf_coef": 1, "use_rms_prop": False, "policy_kwargs": POLICY},
    "PPO": {
        "n_steps": 8,
        "ent_coef": 0.02,
        "vf_coef": 2,
        "batch_size": 256,
        "n_epochs": 2,
        "clip_range": 0.3,
        "policy_kwargs": POLICY | {"features_extractor_kwargs": {"cnn_output_dim": 64}},
    },
}


class VecEnvAdapter(VecEnv):
    """Adapts the Gymnasium vector environment to Stable-Baselines3, so that the peer also renders in batches."""

    def __init__(self, seed: int) -> None:
        resolution = PRESETS["fast"]["resolution"]
        self.vector_env = vector_environment(
            PROTOCOL, size="criterion", rooms=128, resolution=resolution, set={"seed": seed}
        )
        self.first_seed = seed
        self.recent_outcomes = deque(maxlen=1000)
        super().__init__(
            self.vector_env.num_envs, self.vector_env.single_observation_space, self.vector_env.single_action_space
        )

    def reset(self) -> Any:
        return self.vector_env.reset(seed=self.first_seed)[0]

    def step_async(self, actions: Any) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        # Bypasses `vector_env.step`, which renders each final frame. A time-out is terminal for wuglab's agents, so
        # they do not pay for that frame either.
        environment = self.vector_env.environment
        result = environment.step(self.actions)
        is_correct = compute_correctness(environment.room_states) == 1
        self.recent_outcomes.extend(is_correct[result.ended])
        environment.start_trials()
        observations = self.vector_env.get_observations(environment.room_states)
        return observations, result.rewards, result.ended, [{} for _ in result.ended]

    def get_attr(self, *_: Any, **__: Any) -> list[None]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def main(algorithm: str, seed: int, timeout: float) -> None:
    env = VecEnvAdapter(seed)
    model = getattr(stable_baselines3, algorithm)(
        "MultiInputPolicy", env, seed=seed, **COMMON_SETTINGS, **SETTINGS[algorithm]
    )
    start = time.process_time()
    model.learn(10**10, lambda *_: sum(env.recent_outcomes) < 950 and time.process_time() - start < timeout)
    print(
        time.process_time() - start if sum(env.recent_outcomes) >= 950 else "inf",
        sum(env.recent_outcomes) / 1000,
        model.num_timesteps,
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
