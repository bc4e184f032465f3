"""The report's prose, display names, trial strips, Markdown and references."""

import json
import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.formatting import format_interval
from wuglab.analysis.report.markdown_writer import escape_markdown
from wuglab.analysis.report.references import find_cited_references
from wuglab.analysis.report.statistics_section import METHOD_SENTENCES
from wuglab.analysis.stats.result import InferenceMethod
from wuglab.api.output_files import stage_output
from wuglab.api.results import report
from wuglab.common.errors import InputError
from wuglab.db.reader import open_database
from wuglab.subjects.registry import SUBJECT_SPECS

PROTOCOL = """
name: memory
factors: {skill: {fast: {limit: 0.95}, slow: {limit: 0.6}}}
display_names: {skill: aptitude, fast: expert, skill.slow: novice, hits: matching accuracy}
subjects: {kind: planted, per_condition: 3, midpoint: -1000, rate: 0.03, asymptote: $limit}
sets: {things: [cow, mug, hat, key]}
trials:
  match:
    each: {s: things}
    steps:
      - {show: {sample: {shape: $s}}, say: "this is a {s}"}
      - {duration: 1}
      - say: find it
        options: {target: {shape: {same_as: sample}}, foil: {shape: {different_from: sample}}}
        correct: target
phases:
  - {name: test, task: navigate, learning: false, trials: [match], count: 32}
analysis: {hits: accuracy}
predictions:
  - {claim: Aptitude helps, measure: hits, where: fast, greater_than: slow}
"""


@pytest.fixture(scope="module")
def memory_report(run_study):
    return report(run_study(PROTOCOL))


def read_output(result, name):
    return (result.path.parent / name).read_text(encoding="utf-8")


def test_display_names_reach_text_and_figures_but_not_data_files(memory_report):
    prediction = memory_report.predictions.iloc[0]
    assert prediction["sentence"].startswith(
        "The mean matching accuracy in the expert condition minus that in the novice condition was "
        + f"{prediction['estimate']:.2f}".removeprefix("0")
    )
    markdown = read_output(memory_report, "report.md")
    assert "aptitude (expert, novice)" in markdown
    assert not re.search(r"\b(fast|slow|skill)\b", markdown)
    assert ">novice<" in read_output(memory_report, "figures/hits.svg")
    rows = json.loads(read_output(memory_report, "results.json"))["tables"]["hits"]
    assert [row["condition"] for row in rows] == ["fast", "slow"]


def test_the_verdict_and_its_figure_precede_the_methods(memory_report):
    summary = read_output(memory_report, "report.html").partition('id="chapter-1"')[0]
    [image] = re.findall(r'svg\+xml;base64,([^"]+)"', summary)
    assert "Aptitude helps" in summary
    assert b64decode(image).decode() == read_output(memory_report, "figures/hits.svg")


def test_methods_have_logged_examples_and_only_the_statistics_that_were_used(memory_report):
    markdown = read_output(memory_report, "report.md")
    headings = re.findall(r"(?m)^### (.*)", markdown.partition("## Results")[0])
    assert headings == ["Subjects", "Apparatus", "Stimuli", "Design", "Procedure", "Analysis"]
    assert "six subjects (three in each condition)" in markdown
    assert "e.g., “this is a cow”" in markdown
    assert "| bias | 0 |" in markdown  # a default
    assert "paired *t* tests" in markdown
    assert not re.search(r"Welch|Kaplan|Box|jackknife|Equivalence|Holm \(|[{}$]", markdown)
    assert re.findall(r"@\w+\{(\w+),", read_output(memory_report, "report.bib")) == ["korn1998"]
    for path in re.findall(r"\]\((.*?)\)", markdown):
        assert (memory_report.path.parent / path).is_file()


def test_the_strip_shows_the_steps_and_then_the_walk(memory_report):
    with open_database(memory_report.path.parent) as connection:
        [strip] = StudyLog(connection).get_metadata("trial_strips")
    sample, delay, start, *_, end = (np.asarray(Image.open(BytesIO(b64decode(x["png"])))) for x in strip["frames"])
    assert strip["frames"][0]["instruction"].startswith("this is a ")
    assert [frame["instruction"] for frame in strip["frames"][1:3]] == ["", "find it"]
    assert (sample != delay).any()
    # The target fills more of the frame as the walk approaches it.
    assert (end != delay).any(axis=2).mean() > 2 * (start != delay).any(axis=2).mean()
    assert (memory_report.path.parent / "figures" / "methods.trial.test.pdf").is_file()


def test_display_names_can_be_added_after_the_run(memory_report, analyse_run):
    run_directory = memory_report.path.parent
    page, _ = analyse_run(run_directory, "display_names: {fast: gifted}")
    assert "in the gifted condition minus that in the novice" in page.predictions["sentence"][0]
    assert "Exploratory analyses" not in page.chapters
    with pytest.raises(InputError, match='Did you mean "fast"'):
        analyse_run(run_directory, "display_names: {fsat: gifted}")
    with pytest.raises(InputError, match='two levels of skill would be shown as "novice"'):
        analyse_run(run_directory, "display_names: {fast: novice}")


def test_many_undeclared_probes_share_one_figure_and_keep_their_tables(run_study, analyse_run):
    probes = [{"name": f"q{index}", "trials": ["naming"], "count": 4, "every": 100} for index in range(13)]
    protocol = {
        "name": "probes",
        "subjects": {"kind": "oracle", "per_condition": 1},
        "trials": {"naming": {"options": {"a": {"shape": "cow"}, "b": {"shape": "hat"}}, "correct": "a"}},
        "phases": [{"name": "training", "task": "point", "trials": ["naming"], "count": 20, "probes": probes}],
    }
    page, tables = analyse_run(run_study(json.dumps(protocol, indent=1)))
    figures = {name: spec for section in page.chapters["Results"] for name, spec in section.figures.items()}
    assert not any("-in-q" in name for name in figures)
    labels = figures["accuracy.probes"].create_figure().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == [probe["name"] for probe in probes]
    assert tables["accuracy-in-q12"].rows["estimate"].tolist() == [1]


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("a3c", {}, {"Hill", "Hochreiter", "Kingma", "Mnih", "Schulman"}),
        ("a3c", {"optimiser": "rmsprop", "trace": 1, "core": "none"}, {"Hill", "Mnih", "Tieleman"}),
        ("a3c", {"optimiser": "muon", "trace": 1, "core": "none"}, {"Hill", "Jordan", "Kingma", "Mnih"}),
        ("spatial-lm", {}, {"Ghanimifard", "Hochreiter", "Kingma"}),
    ],
)
def test_a_subject_cites_the_methods_that_its_settings_select(kind, settings, expected):
    text = " ".join(SUBJECT_SPECS[kind].describe_method(settings))
    references = find_cited_references(text)
    assert {reference.surnames[0] for reference in references} == expected
    assert len(references) == len(re.findall(r"\b(?:19|20)\d\d\)", text))


def test_every_statistical_method_has_a_sentence_and_every_citation_a_reference():
    assert METHOD_SENTENCES.keys() == set(InferenceMethod) - {InferenceMethod.NONE}
    for sentence in METHOD_SENTENCES.values():
        assert len(find_cited_references(sentence)) == len(re.findall(r"\d{4}\)", sentence))


def test_interval_limits_share_their_decimals_and_proportions_have_no_leading_zero():
    assert format_interval(-2.344, -0.341, 0) == "[−2.34, −0.34]"
    assert format_interval(-0.12, 0.5, has_unit_scale=True) == "[−.12, .50]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<b>x</b> *y* `z`", r"\<b>x\</b> \*y\* \`z\`"),
        ("![a](b) | c\n# d", r"![a\](b) \| c # d"),
        ("# a", r"\# a"),
        ("1. a", r"1\. a"),
        ("0.5, CI [1, 2], p < .001", "0.5, CI [1, 2], p < .001"),
    ],
)
def test_text_does_not_become_markdown_syntax(text, expected):
    assert escape_markdown(text) == expected


def test_a_users_own_markdown_file_in_an_old_run_directory_is_kept(tmp_path):
    (tmp_path / "report.md").write_text("notes")
    with pytest.raises(InputError, match="not overwritten"), stage_output(tmp_path, "report", is_run=True) as staging:
        (staging / "report.md").write_text("generated")
    assert (tmp_path / "report.md").read_text() == "notes"
