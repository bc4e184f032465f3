"""Exports a log as a Psych-DS dataset: a description, and CSV files with a row for each trial, object or rating."""

import json
import re
from itertools import chain
from pathlib import Path

from wuglab.analysis.data.column_descriptions import COLUMN_DESCRIPTIONS
from wuglab.analysis.data.study_log import StudyLog
from wuglab.common.csv_writer import write_csv

VIEWS = ("trials", "objects", "ratings", "losses", "recordings", "responses", "inputs")


def write_dataset(log: StudyLog, output_directory: Path) -> None:
    """Write `dataset_description.json`, `data/` and `materials/` to `output_directory`."""
    protocol = log.protocol
    study = re.sub(r"[^a-zA-Z0-9]", "", protocol.name)[:60] or "unnamed"
    (output_directory / "data").mkdir(parents=True, exist_ok=True)
    variables: dict[str, None] = {}

    def write_query(name: str, query: str, *parameters: int) -> None:
        cursor = log.connection.execute(query, parameters)
        if first_row := cursor.fetchone():
            names = [column[0] for column in cursor.description]
            variables.update(dict.fromkeys(names))
            with (output_directory / "data" / f"study-{study}_{name}_data.csv").open(
                "w", encoding="utf-8", newline=""
            ) as file:
                write_csv(file, chain([names, first_row], cursor))

    write_query("description-subjects", "SELECT * FROM subjects ORDER BY subject")
    write_query("description-blocks", "SELECT * FROM blocks ORDER BY subject, block")
    write_query("description-sets", "SELECT * FROM assignments")
    subjects = [*log.subject_conditions, *log.abandoned_subjects.index.tolist()]
    digit_count = max(len(str(max(subjects, default=0))), 2)
    for subject in subjects:
        status = "" if subject in log.subject_conditions else "_status-abandoned"
        # Where no trial has steps, `responses` would repeat `trials`.
        has_steps = log.connection.execute("SELECT 1 FROM response_log WHERE subject = ?", (subject,)).fetchone()
        for view in VIEWS if has_steps else [view for view in VIEWS if view != "responses"]:
            suffix = "" if view == "trials" else f"_description-{view}"
            name = f"subject-{subject:0{digit_count}}{status}{suffix}"
            write_query(name, f"SELECT * FROM {view} WHERE subject = ?", subject)
    variable_descriptions = [
        {"@type": "PropertyValue", "name": name, "description": COLUMN_DESCRIPTIONS[name]} for name in variables
    ]
    description = {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": protocol.name,
        "description": protocol.question or protocol.name,
        "variableMeasured": variable_descriptions,
    }
    (output_directory / "materials").mkdir(exist_ok=True)
    for name, content in (
        ("dataset_description.json", description),
        ("materials/protocol.json", log.get_metadata("protocol")),
    ):
        (output_directory / name).write_text(json.dumps(content, indent=2, ensure_ascii=False), encoding="utf-8")
