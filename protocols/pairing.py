"""Which conditions are paired by replicate."""

from collections.abc import Iterable

from wuglab.protocols.design_index import DesignIndex


def can_pair(design: DesignIndex, condition_names: Iterable[str]) -> bool:
    """Return whether replicate k of the named conditions is one unit of inference.

    It is not for people, whose replicate is only their order of arrival, nor for unequal planned sizes.
    """
    cohorts = [design.conditions[name].subjects for name in set(condition_names)]
    has_people = any(cohort.kind in design.interactive_kinds for cohort in cohorts)
    return not has_people and len({cohort.per_condition for cohort in cohorts}) < 2
