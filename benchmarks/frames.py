"""Prints the frames per second of throughput.yaml under random actions, with resets: frames.py SECONDS"""

import sys
import time
from pathlib import Path

import numpy as np

from wuglab.api import vector_environment

ROOM_COUNT = 256


def measure_frame_rate(seconds: float) -> float:
    env = vector_environment(Path(__file__).with_name("throughput.yaml"), rooms=ROOM_COUNT)
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    frame_count = 0
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        env.environment.step(rng.integers(8, size=ROOM_COUNT))
        env.environment.start_trials()
        frame_count += len(env.environment.render_frames(env.environment.room_states))
    return frame_count / (time.perf_counter() - start)


if __name__ == "__main__":
    print(measure_frame_rate(float(sys.argv[1])))
