"""The `setting` measure: the logged value of one of each subject's settings."""

import pandas as pd

from wuglab.analysis.data.sql_builder import build_subject_predicates, quote_identifier, quote_literal
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult, SubjectValues
from wuglab.protocols.models.filters import parse_label
from wuglab.protocols.models.measures import Setting


def read_setting(log: StudyLog, measure: Setting) -> MeasureResult:
    """Return the setting `measure.name` of each subject for which it is a number."""
    rows = []
    for subject in log.select_subjects(measure):
        setting = log.subjects["settings"][subject].get(measure.name)
        value = parse_label(setting) if isinstance(setting, str | int | float) else None
        if isinstance(value, float):
            rows.append((subject, value))
    values = SubjectValues(pd.DataFrame(rows, columns=["subject", "value"]), measure.name)
    json_path = quote_literal(f"$.{quote_identifier(measure.name)}")
    sql = f"SELECT subject, condition, json_extract(settings, {json_path}) AS value\nFROM subjects t"
    if predicates := build_subject_predicates(log, measure):
        sql += f" WHERE {' AND '.join(predicates)}"
    return MeasureResult({"value": values}, f"Each subject's setting {measure.name} was logged.", sql)
