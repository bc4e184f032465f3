"""One function for each command. They work in a notebook, and return DataFrames or plain objects."""

from wuglab.api.conformance import check_subject
from wuglab.api.environments import environment, vector_environment
from wuglab.api.imports import import_responses
from wuglab.api.monitoring import LearningCurve, LearningCurveMonitor
from wuglab.api.protocols import check, list_studies, new, preview, schema
from wuglab.api.queries import sql, stream_sql_rows
from wuglab.api.results import Report, audit, compare, export, power, report
from wuglab.api.runs import RunResult, RunStatus, run, status
from wuglab.api.serving import serve
from wuglab.api.trial_frames import load_trials
from wuglab.api.visualisation import dashboard, replay, trained_subject
from wuglab.common.csv_writer import write_csv
from wuglab.common.errors import InputError
from wuglab.db import LogError
from wuglab.protocols.loading.overrides import parse_assignment

__all__ = [
    "InputError",
    "LearningCurve",
    "LearningCurveMonitor",
    "LogError",
    "Report",
    "RunResult",
    "RunStatus",
    "audit",
    "check",
    "check_subject",
    "compare",
    "dashboard",
    "environment",
    "export",
    "import_responses",
    "list_studies",
    "load_trials",
    "new",
    "parse_assignment",
    "power",
    "preview",
    "replay",
    "report",
    "run",
    "schema",
    "serve",
    "sql",
    "status",
    "stream_sql_rows",
    "trained_subject",
    "vector_environment",
    "write_csv",
]
