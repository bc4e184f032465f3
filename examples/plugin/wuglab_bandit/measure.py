"""The proportion of choices of the arm with the highest reward probability."""

from wuglab.protocols.models.measure_registry import MeasureSpec
from wuglab.protocols.models.measures import Measure
lazy from wuglab.analysis.data.sql_builder import build_grouped_query, build_row_query
lazy from wuglab.analysis.data.study_log import StudyLog
lazy from wuglab.analysis.measure_result import MeasureResult, SubjectValues


class BestArm(Measure):
    """The proportion of choices of the best arm."""

    tasks = ("bandit",)
    logged_columns = ("phase", "block", "pull", "arm")
    reads_items = False


def compute_best_arm(log: StudyLog, measure: BestArm) -> MeasureResult:
    """Return one proportion for each subject and `by` cell that `measure` selects."""
    rows = build_row_query(log, measure, ["t.is_best", "t.arm_count"], view="pulls")
    aggregates = "avg(is_best) AS value, avg(1.0 / arm_count) AS chance, count(*) AS trials"
    query = build_grouped_query(rows, measure.by, aggregates)
    values = SubjectValues(log.query_table(query), "Choices of the best arm", measure.by, bounds=(0, 1))
    return MeasureResult(
        parts={"value": values},
        method_text="The proportion of choices of the arm with the highest reward probability.",
        sql=query,
    )


BEST_ARM_SPEC = MeasureSpec(
    settings_model=BestArm,
    description="The proportion of choices of the best arm of a bandit.",
    function_path="wuglab_bandit.measure:compute_best_arm",
)
