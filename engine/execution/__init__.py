"""Runs a cohort.

`study_run` is the entry point. It prepares the `run_directory` under `run_lock`, and `scheduler` gives one job per
subject to an `executor`: `local_executor` (with its `worker` processes) or `slurm_executor`, as `executor_factory`
chooses. `job` runs one subject and spools its rows through `segment_writer`. `resumption`, `subject_code` and
`linked_inputs` check that an interrupted run can be resumed; `participants` chooses which person takes part.
"""
