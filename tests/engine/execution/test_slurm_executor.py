"""The Slurm executor, with fake `sbatch`, `sacct` and `scancel` programs."""

import os
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest

from wuglab import api
from wuglab.cli.commands import parse_slurm_options
from wuglab.engine.execution import slurm_executor
from wuglab.engine.execution.slurm_options import JobRequirements, parse_time_limit

PROGRAMS = {
    # Fails once for each line of `errors`. Refuses arrays while `limit` exists. Runs the script if `execute` exists.
    "sbatch": """
        if [ -s errors ]; then head -1 errors >&2; sed -i 1d errors; exit 1; fi
        if [ -e limit ] && grep -q -- --array "$1"; then echo QOSMaxSubmitJobPerUserLimit >&2; exit 1; fi
        echo >> submissions; id=$(wc -l < submissions); cp "$1" script-$id.sh
        if [ -e execute ]; then SLURM_JOB_ID=$id bash script-$id.sh > output 2>&1 & fi
        echo Submitted batch job $id""",
    "sacct": "echo >> polls; echo 'JobID|State|NodeList'; cat states",
    "squeue": "cat queue",
    "scancel": 'echo "$@" >> cancelled',
    "scontrol": 'echo "$@" >> requeued',
    "srun": 'while [[ $1 != */python* ]]; do shift; done; echo $$ > pid; exec "$@"',
}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    directory = tmp_path / "slurm"
    directory.mkdir()
    for name, script in PROGRAMS.items():
        (directory / name).write_text(f"#!/bin/bash\ncd {directory}\n{script}\n")
        (directory / name).chmod(0o755)
    for name in "states", "cancelled", "requeued", "submissions":
        (directory / name).touch()
    monkeypatch.setenv("PATH", f"{directory}:{os.environ['PATH']}")
    for name in "POLL_INTERVAL_SECONDS", "RETRY_DELAY_SECONDS", "SACCT_INTERVAL_SECONDS":
        monkeypatch.setattr(slurm_executor, name, 0)
    return directory


def create_executor(slurm, *flags, gpu_count=0):
    return slurm_executor.SlurmExecutor(
        slurm.parent, 8, "slurm", JobRequirements(2, gpu_count, 3 * 2**30), parse_slurm_options(flags)
    )


def create_jobs(*subjects):
    return [SimpleNamespace(subject=subject) for subject in subjects]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("text", "expected"),
    {"90": 90, "2:30": 3, "24:00:00": 1440, "2-3": 3060, "1-0:30": 1470, "1-1:01:01": 1502, "UNLIMITED": 0}.items(),
)
def test_time_limit_formats_of_sbatch(text, expected):
    assert parse_time_limit(text) == expected


@pytest.mark.parametrize(
    ("flags", "expected", "absent"),
    [
        ([], ["--mem=4GB", "--gpus-per-node=1", "--cpus-per-task=2", "--time=240"], []),
        (["slurm_time=24:00:00", "slurm_account=007"], ["--time=1440", "--account=007"], []),
        (["slurm_mem_per_cpu=2G", "slurm_gres=gpu:a100:1"], ["--mem-per-cpu=2G"], ["--mem=", "--gpus-per-node"]),
        (["slurm_gres=tmp:10G", "mem_gb=1.5"], ["--gpus-per-node=1", "--mem=1536MB"], []),
        (["slurm_gpus_per_node=a100:1", "slurm_exclusive=true"], ["--gpus-per-node=a100:1", "--exclusive"], []),
        (["slurm_additional_parameters={gpus: 1, mem-per-gpu: 8G}"], ["--gpus=1"], ["--mem=", "--gpus-per-node"]),
        (["slurm_setup=module load a", "slurm_setup=[echo b, echo c]"], ["module load a\necho b\necho c"], []),
        (["slurm_use_srun=false"], [], ["srun --"]),
    ],
)
def test_batch_script(slurm, flags, expected, absent):
    executor = create_executor(slurm, *flags, gpu_count=1)
    executor.submit_jobs(create_jobs(1))
    executor.close()
    script = (slurm / "script-1.sh").read_text()
    assert [line for line in expected if f"{line}\n" not in script] == []
    assert [text for text in absent if text in script] == []


@pytest.mark.parametrize(
    "flags",
    [["slurm_time=1h"], ["timeout_min=x"], ["nodes=2"], ["mem_gb=2", "slurm_mem=2G"], ["slurm_partiton=a"], ["qos"]],
)
def test_invalid_option_is_named(slurm, flags):
    with pytest.raises(api.InputError, match=flags[0].partition("=")[0]):
        create_executor(slurm, *flags)


def test_only_a_lasting_terminal_state_counts_as_lost(slurm):
    executor = create_executor(slurm)
    executor.submit_jobs(create_jobs(1))

    def poll(state, poll_count):
        (slurm / "states").write_text(f"1|{state}|node\n1.batch|CANCELLED|node\n")
        return [event.event_type for _ in range(poll_count) for event in executor.poll_events()]

    for state in "PENDING", "CONFIGURING", "SUSPENDED", "REQUEUE_HOLD", "RESIZING", "RUNNING":
        assert poll("PREEMPTED", 1) + poll(state, 4) == ["progress"] * 5
    assert poll("CANCELLED by 0", 4) == ["progress", "progress", "lost"]
    executor.close()


def test_without_accounting_a_job_that_leaves_the_queue_is_lost(slurm):
    executor = create_executor(slurm)
    executor.submit_jobs(create_jobs(1, 2))
    (slurm / "states").unlink()
    assert [event.event_type for _ in range(4) for event in executor.poll_events()] == [
        "progress"
    ] * 8  # squeue fails too
    (slurm / "queue").write_text("1_0|SUSPENDED\n")
    assert [(event.subject, event.event_type) for _ in range(3) for event in executor.poll_events()][-2:] == [
        (1, "progress"),
        (2, "lost"),
    ]
    executor.close()


def test_failed_submission_is_retried_and_cancels_nothing(slurm):
    executor = create_executor(slurm)
    executor.submit_jobs(create_jobs(1))
    (slurm / "errors").write_text("sbatch: error: Socket timed out on send/recv operation\n" * 2)
    (slurm / "limit").touch()
    executor.submit_jobs(create_jobs(2, 3))
    for _ in range(4):
        executor.submit_jobs([])
    assert [event.message for event in executor.poll_events()] == ["job 1", "job 2", "job 3"]
    assert (slurm / "cancelled").read_text() == ""
    executor.close()
    assert (slurm / "cancelled").read_text() == "1 2 3\n"


def test_request_that_slurm_always_refuses_is_an_input_error(study_runner, slurm):
    (slurm / "errors").write_text("sbatch: error: invalid partition specified: x\n" * 9)
    with pytest.raises(api.InputError, match="invalid partition specified"):
        api.run(study_runner.write_file(), study_runner.directory / "a", on="slurm", slurm={"slurm_partition": "x"})


def test_sighup_cancels_the_jobs(study_runner, slurm):
    command = study_runner.build_command(
        "run",
        study_runner.write_file(),
        "--out",
        study_runner.directory / "a",
        "--on",
        "slurm",
        subjects__per_condition=2,
    )
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        try:
            wait_until((slurm / "polls").exists)
        finally:
            process.send_signal(signal.SIGHUP)
    assert process.returncode == 1
    assert (slurm / "cancelled").read_text() == "1_0 1_1\n"


def test_job_is_requeued_at_its_time_limit_and_the_log_equals_a_local_one(study_runner, slurm, monkeypatch):
    monkeypatch.setattr(slurm_executor, "POLL_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(slurm_executor, "SACCT_INTERVAL_SECONDS", 1)
    (slurm / "execute").touch()
    restarted = []

    def requeue_once(_):
        if not restarted and list((study_runner.directory / "a" / "spool").glob("*.npz")) + list(
            study_runner.directory.glob("a/check*/*")
        ):
            os.kill(int((slurm / "pid").read_text()), signal.SIGUSR2)
            wait_until(lambda: (slurm / "requeued").read_text())
            environment = os.environ | {"SLURM_JOB_ID": "1"}
            restarted.append(subprocess.Popen(["bash", slurm / "script-1.sh"], env=environment))

    overrides = {"phases.training.count": 30_000}
    options = {"slurm": {"slurm_time": "24:00:00"}, "save_every": 1000, "report": False, "progress": requeue_once}
    result = api.run(study_runner.write_file(), study_runner.directory / "a", set=overrides, on="slurm", **options)
    assert restarted[0].wait() == 0
    assert (slurm / "requeued").read_text() == "requeue 1\n"
    assert (slurm / "submissions").read_text() == "\n"
    assert study_runner.dump_tables(result) == study_runner.dump_tables(
        study_runner.run_study(save_every=1000, phases__training__count=30_000)
    )
