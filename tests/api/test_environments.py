import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as vector_wrappers

from wuglab import api

ENVIRONMENT_ID = "wuglab.api.gym:wuglab/Phase-v0"
NAVIGATION_OVERRIDES = {"phases.training.task": "navigate", "world.time_limit": 6}


@pytest.mark.parametrize("task", ["point", "navigate"])
def test_phase_passes_gymnasium_env_checker(study_runner, task):
    check_env(api.environment(study_runner.write_file(), resolution=32, set={"phases.training.task": task}))


def test_vector_environment_distinguishes_termination_from_truncation(study_runner):
    environment = api.vector_environment(
        study_runner.write_file(),
        rooms=4,
        resolution=32,
        set={"phases.training.task": "navigate", "world.time_limit": 7},
    )
    observation, _ = environment.reset(seed=0)
    assert observation in environment.observation_space
    assert {environment.vocabulary[token] for (token,) in observation["instruction"]} <= {"cow", "mug", "hat"}
    steps = [environment.step(np.array([6, 7, 4, 4] if step < 2 else [0, 0, 4, 4])) for step in range(7)]
    assert np.any([terminated for _, _, terminated, _, _ in steps], 0).tolist() == [True, True, False, False]
    observation, reward, _, truncated, info = steps[-1]
    assert truncated.tolist() == [False, False, True, True]
    assert not reward[2:].any()
    assert info["final_obs"][2] in environment.single_observation_space
    assert (info["final_obs"][2]["image"] != observation["image"][2]).any()


def test_stable_baselines_example_learns():
    example = Path(__file__).parents[2] / "examples" / "stable_baselines.py"
    output = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    assert float(output.split()[-1]) > 0.5


def test_environment_made_by_id_passes_gymnasium_env_checker(study_runner):
    environment = gymnasium.make(
        ENVIRONMENT_ID, protocol=study_runner.write_file(), resolution=32, render_mode="rgb_array"
    )
    check_env(environment.unwrapped)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("overrides", [{}, NAVIGATION_OVERRIDES])
def test_vector_environment_with_a_seed_list_matches_sync_vector_env(study_runner, mode, overrides):
    options = {"protocol": study_runner.write_file(), "resolution": 24, "set": overrides}
    actual = gymnasium.make_vec(ENVIRONMENT_ID, 3, autoreset_mode=mode, **options)
    expected = gymnasium.make_vec(ENVIRONMENT_ID, 3, "sync", {"autoreset_mode": mode}, **options)
    np.testing.assert_equal(actual.reset(seed=[5, 9, 5]), expected.reset(seed=[5, 9, 5]))
    rng = np.random.default_rng(0)
    episode_count = 0
    for step in range(20):
        actions = rng.integers(8, size=3)
        result = actual.step(actions)
        np.testing.assert_equal(result[:4], expected.step(actions)[:4])
        mask = result[2] | result[3]
        episode_count += mask.sum()
        seed = [None, 7, 8] if step == 9 else None
        if seed or (mode is AutoresetMode.DISABLED and mask.any()):
            mask[1] |= bool(seed)
            observations, _ = actual.reset(seed=seed, options={"reset_mask": mask})
            np.testing.assert_equal(observations, expected.reset(seed=seed, options={"reset_mask": mask})[0])
    assert episode_count >= 6
    np.testing.assert_equal(actual.render(), expected.render())


@pytest.mark.parametrize("seed", [None, 3])
def test_reset_mask_leaves_other_rooms_unchanged(study_runner, seed):
    environment = api.vector_environment(study_runner.write_file(), rooms=2, resolution=24, set=NAVIGATION_OVERRIDES)
    environment.reset(seed=0)
    before = environment.step([4, 4])[0]["image"]
    after = environment.reset(seed=seed, options={"reset_mask": np.array([True, False])})[0]["image"]
    assert (before != after).any((1, 2, 3)).tolist() == [True, False]
    assert [environment.step([4, 4])[3].tolist() for _ in range(6)][-2:] == [[False, True], [True, False]]


def test_vector_wrappers_accept_next_step_mode(study_runner):
    environment = api.vector_environment(
        study_runner.write_file(), rooms=2, resolution=24, autoreset_mode="NextStep", set=NAVIGATION_OVERRIDES
    )
    environment = vector_wrappers.FlattenObservation(vector_wrappers.FilterObservation(environment, ["image"]))
    environment = vector_wrappers.RecordEpisodeStatistics(vector_wrappers.NormalizeObservation(environment))
    environment = vector_wrappers.DictInfoToList(environment)
    assert environment.reset(seed=0)[0].shape == (2, 24 * 24 * 3)
    infos = [environment.step(np.array([4, 4]))[4][0] for _ in range(13)]
    assert [(info["episode"]["l"], info["correct"]) for info in infos if "episode" in info] == [(6, False)] * 2


def test_invalid_arguments_are_refused(study_runner):
    environment = api.vector_environment(study_runner.write_file(), rooms=2, resolution=24, autoreset_mode="Disabled")
    with pytest.raises(gymnasium.error.ResetNeeded):
        environment.step([0, 0])
    environment.reset(seed=0)
    for actions in [-1, 0], [0, 8], [0], [0.5, 1], [[0, 0]], 0:
        with pytest.raises(ValueError, match="actions: expected 2 integers from 0 to 7"):
            environment.step(actions)
    with pytest.raises(ValueError, match="list of 2 seeds"):
        environment.reset(seed=[1])
    with pytest.raises(ValueError, match="reset_mask"):
        environment.reset(options={"reset_mask": np.array([0, 1])})
    environment.step([0, 0])
    with pytest.raises(gymnasium.error.ResetNeeded, match=r"rooms \[0, 1\]"):
        environment.step([0, 0])
    for name, value in {"rooms": 0, "replicate": -1, "autoreset_mode": "next", "render_mode": "human"}.items():
        with pytest.raises(api.InputError, match=name):
            api.vector_environment(study_runner.write_file(), **{name: value})
