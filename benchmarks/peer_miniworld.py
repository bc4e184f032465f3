"""Miniworld at 84x84, alone or under Stable-Baselines3's A2C. Run by speed.py in the peers' own environment.

peer_miniworld.py SECONDS frames
peer_miniworld.py SECONDS same-process|own-processes ROOMS UNROLL THREADS
"""

import sys
import time
from typing import Any

import pyglet

pyglet.options["headless"] = True
pyglet.options["debug_gl"] = False


def create_environment() -> Any:
    import gymnasium

    # Its simplest room, with one box.
    return gymnasium.make("miniworld:MiniWorld-OneRoom-v0", obs_width=84, obs_height=84, disable_env_checker=True)


def measure_frame_rate(seconds: float) -> float:
    env = create_environment()
    env.reset(seed=0)
    frame_count = 0
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
        frame_count += 1
    return frame_count / (time.perf_counter() - start)


def measure_training_rate(seconds: float, mode: str, room_count: int, unroll: int, thread_count: int) -> float:
    """Return training steps per second, excluding start-up and the first updates."""
    import torch
    from stable_baselines3 import A2C
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    torch.set_num_threads(thread_count)
    envs = (DummyVecEnv if mode == "same-process" else SubprocVecEnv)([create_environment] * room_count)
    model = A2C("CnnPolicy", envs, n_steps=unroll, device="cpu")
    model.learn(2 * unroll * room_count)
    warm_up_steps = model.num_timesteps
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        model.learn(4 * unroll * room_count, reset_num_timesteps=False)
    return (model.num_timesteps - warm_up_steps) / (time.perf_counter() - start)


if __name__ == "__main__":
    seconds, mode, *numbers = sys.argv[1:]
    print(
        measure_frame_rate(float(seconds))
        if mode == "frames"
        else measure_training_rate(float(seconds), mode, *map(int, numbers))
    )
