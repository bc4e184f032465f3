"""Train Stable-Baselines3 to point at one of two colours: python examples/stable_baselines.py [STEPS]"""

import sys

from gymnasium import Env
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TransformAction
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize, VecTransposeImage

from wuglab.api import environment

LEFT, RIGHT = 6, 7


def create_environment() -> Env:
    phase_environment = environment(
        "first-words", "training", condition="colours", resolution=42, set={"sets.taught.first": 2}
    )
    # With all eight actions available, the policy converges on not pointing, which is never penalised.
    return TransformAction(phase_environment, lambda side: (LEFT, RIGHT)[side], Discrete(2))


environments = VecTransposeImage(make_vec_env(create_environment, n_envs=8, seed=0))
# Standardising each pixel removes the constant background, which otherwise outweighs the objects.
environments = VecNormalize(environments, norm_obs_keys=["image"], norm_reward=False, epsilon=100)
policy_settings = {"normalize_images": False}
# A trial is one step, so the discount factor is 0.
model = PPO(
    "MultiInputPolicy",
    environments,
    n_steps=32,
    n_epochs=4,
    gamma=0,
    ent_coef=0.05,
    policy_kwargs=policy_settings,
    seed=0,
)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 9000)
print(f"Mean reward, from -1 to 1: {evaluate_policy(model, environments, n_eval_episodes=200)[0]:.2f}")
