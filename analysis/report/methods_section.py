"""Assembles the method sections that depend on the design alone, in a journal's order."""

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report.condition_merging import merge_sentences
from wuglab.analysis.report.materials_section import build_stimuli_section
from wuglab.analysis.report.procedure_section import build_procedure_section, describe_phase_method
from wuglab.analysis.report.subjects_section import build_subjects_section
from wuglab.analysis.report_model import ReportSection
from wuglab.common.text_formatting import format_list, spell_count
from wuglab.protocols import Condition
from wuglab.protocols.pairing import can_pair


def build_methods_sections(log: StudyLog) -> list[ReportSection]:
    """Return the sections Subjects, Apparatus, Stimuli, Design and Procedure."""
    if log.is_imported:
        return _build_import_sections(log)
    apparatus = [*merge_sentences(log, _list_apparatus_sentences), _describe_software(log)]
    return [
        build_subjects_section(log),
        ReportSection("Apparatus", [" ".join(filter(None, apparatus))]),
        build_stimuli_section(log),
        ReportSection("Design", [" ".join(_describe_design(log))]),
        build_procedure_section(log),
    ]


def _build_import_sections(log: StudyLog) -> list[ReportSection]:
    """Return the sections of an imported run, whose apparatus and procedure the log does not know."""
    table_count = spell_count(len(log.get_metadata("imported")["tables"]), "table")
    phases = format_list(log.query_table("SELECT DISTINCT phase FROM block_log")["phase"])
    procedure = (
        f"The responses were collected with other software, and imported from {table_count}. Each row was matched to "
        f"an item of the phase {phases}, which determined whether the response was correct. The displays, their "
        "timing and the assignment to conditions are not recorded here."
    )
    return [build_subjects_section(log), ReportSection("Procedure", [procedure])]


def _list_apparatus_sentences(condition: Condition) -> list[str]:
    phases = [stage.phase for stage in condition.timeline.list_stages(include_probes=True)]
    return [sentence for phase in phases for sentence in describe_phase_method(phase, condition).apparatus]


def _describe_software(log: StudyLog) -> str:
    versions = [f"{name} {version}" for name, version in (log.get_metadata("versions") or {}).items()]
    return f"The software was {format_list(versions)}." if versions else ""


def _describe_design(log: StudyLog) -> list[str]:
    names = DisplayNames(log)
    design_index = log.design_index
    factors = [
        f"{names.format_key(factor)} ({', '.join(names.format_level(factor, level) for level in levels)})"
        for factor, levels in design_index.factors.items()
    ]
    if not factors:
        sentences = ["All subjects took part in the same condition."]
    elif len(factors) == 1:
        sentences = [f"The design had one between-subjects factor, {factors[0]}."]
    else:
        shape = " × ".join(str(len(levels)) for levels in design_index.factors.values())
        sentences = [
            f"A {shape} between-subjects design crossed {format_list(factors)}, which gave "
            f"{spell_count(len(design_index.conditions), 'condition')}."
        ]
    has_replicates = log.subjects["replicate"].nunique() > 1 and not log.frozen_conditions
    if factors and has_replicates and can_pair(design_index, list(design_index.conditions)):
        sentences.append(
            "Subjects were matched across conditions in replicates, whose members shared the random draws of "
            "stimulus sets and settings."
        )
    return [*sentences, f"All randomisation was derived from the seed {log.protocol.seed}."]
