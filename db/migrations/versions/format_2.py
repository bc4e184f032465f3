"""Format 2. Each change has its own function, which `upgrade` calls. Views are rebuilt afterwards."""

import json

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_FORMAT_1_SUBJECT_DESCRIPTIONS = {
    "a3c": "advantage actor-critic agents, which learned from pixels and reward alone",
    "spatial-lm": "language models of spatial descriptions",
    "random": "scripted controls that chose at random",
    "oracle": "scripted controls that were given the answers",
    "planted": "scripted controls with a planted learning curve and bias",
    "human": "people",
}


def upgrade() -> None:
    _create_rendering_log()
    _create_segment_log()
    _create_step_tables()
    _describe_subject_kinds()
    _create_input_log()
    _create_detail_logs()


def _create_detail_logs() -> None:
    trial_key = {"subject": sa.Integer, "block": sa.Integer, "serial": sa.Integer, "step": sa.Integer}
    rating_key = {"subject": sa.Integer, "block": sa.Integer, "phrase": sa.Text, "frame": sa.Text, "cell": sa.Integer}
    reply_columns = {"reply": sa.Text, "unparsable": sa.Integer}
    score_columns = {
        "key": sa.Text,
        "position": sa.Integer,
        "label": sa.Text,
        "list_position": sa.Integer,
        "score": sa.Float,
        "chosen": sa.Integer,
    }
    tables = [
        ("model_log", {"subject": sa.Integer, "name": sa.Text}, {"value": sa.Text}),
        ("score_log", trial_key | {"rank": sa.Integer}, score_columns),
        ("reply_log", trial_key, reply_columns),
        ("rating_reply_log", rating_key, reply_columns),
    ]
    for table, key_columns, columns in tables:
        op.create_table(
            table,
            *(sa.Column(name, kind, primary_key=True, autoincrement=False) for name, kind in key_columns.items()),
            *(sa.Column(name, kind) for name, kind in columns.items()),
            sqlite_with_rowid=False,
        )


def _describe_subject_kinds() -> None:
    """Store the metadata `subject_kinds`, which format 1 left to the code that read the log."""
    names = op.get_bind().exec_driver_sql("SELECT DISTINCT kind FROM subject_log").scalars()
    records = {
        name: {
            "description": _FORMAT_1_SUBJECT_DESCRIPTIONS.get(name, f"of the kind {name}"),
            "is_interactive": name == "human",
        }
        for name in names
    }
    statement = "INSERT OR REPLACE INTO study (key, value) VALUES ('subject_kinds', ?)"
    op.get_bind().exec_driver_sql(statement, (json.dumps(records),))


def _create_input_log() -> None:
    op.create_table(
        "input_log",
        sa.Column("subject", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("response", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("trial", sa.Integer),
        sa.Column("milliseconds", sa.Integer),
        sa.Column("device", sa.Text),
        sa.Column("focus_losses", sa.Integer),
        sa.Column("resumed", sa.Integer),
        sqlite_with_rowid=False,
    )


def _create_segment_log() -> None:
    op.create_table(
        "segment_log",
        sa.Column("subject", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("segment", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("checksum", sa.Text),
        sa.Column("save_every", sa.Integer),
        sa.Column("versions", sa.JSON),
        sa.Column("code", sa.JSON),
        sqlite_with_rowid=False,
    )


def _create_rendering_log() -> None:
    op.create_table(
        "rendering_log",
        sa.Column("subject", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_trial", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer),
        sqlite_with_rowid=False,
    )


def _create_step_tables() -> None:
    op.create_table(
        "item_steps",
        *(sa.Column(name, sa.Integer, primary_key=True, autoincrement=False) for name in ("subject", "item", "step")),
        sa.Column("instruction", sa.Text),
        sa.Column("response", sa.Text),
        sa.Column("choices", sa.JSON),
        sa.Column("answer", sa.Integer),
        sa.Column("objects", sa.JSON),
        sa.Column("exemplars", sa.JSON),
        sa.Column("duration", sa.Integer),
        sa.Column("seconds", sa.Float),
        sa.Column("is_main", sa.Integer),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "response_log",
        *(sa.Column(name, sa.Integer, primary_key=True, autoincrement=False) for name in ("subject", "trial", "step")),
        *(sa.Column(name, sa.Integer) for name in ("choice", "answer", "role", "reward", "milliseconds")),
        sqlite_with_rowid=False,
    )
