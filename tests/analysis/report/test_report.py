"""The report's files, the page in a browser, and runs with little in them."""

import csv
import json
import re
import shutil
import subprocess
import sys
from html import unescape

import pytest
from playwright.sync_api import sync_playwright

from wuglab.api.results import export, report

SMALL_PROTOCOL = """
name: small
factors: {group: [a, b]}
subjects: {kind: oracle, per_condition: 3}
trials:
  word:
    each: {s: [cow, hat]}
    say: "{s}"
    options: {target: {shape: $s}, foil: {shape: {from: [cow, hat], except: $s}}}
    correct: target
phases:
  - {name: training, task: point, trials: word, until: {accuracy: 0.99, over: 200, at_most: {trials: 400}}}
  - {name: test, task: point, learning: false, trials: word, count: 40}
analysis:
  curve: learning_curve
  speed: trials_to_criterion
  right: accuracy
predictions:
  - {claim: Above chance, measure: right, where: a, greater_than: chance}
  - {claim: Better, measure: right, where: a, greater_than: b}
  - {claim: Sooner, measure: speed, where: a, less_than: b}
  - {claim: Steeper, measure: curve.rate, depends_on: group}
  - {claim: Together, measure: right, correlated_with: speed, greater_than: 0}
  - {claim: Alike, measure: speed, where: a, equivalent_to: b, within: 50}
"""

MARKUP = "<b>x</b><script>document.title='run'</script>"
LABELS_PROTOCOL = (
    SMALL_PROTOCOL.partition("analysis:")[0]
    .replace("name: small", f'name: "{MARKUP}"')
    .replace("[a, b]", """["=1+1", "_<b>o'k", "猫"]""")
    .replace('say: "{s}"', 'say: "@{s}"\n    tags: {kind: "-2+3"}')
    + f"""analysis:
  "/<b>": {{accuracy: {{by: kind, where: {{condition: ["=1+1", "_<b>o'k", 猫]}}, title: '$\\frac$'}}}}
predictions: [{{claim: "{MARKUP}", measure: "/<b>", where: "=1+1", greater_than: chance}}]
"""
)


def read_report_text(path):
    return unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", path.read_text(encoding="utf-8")))


def test_the_files_hold_the_same_numbers(bias_report):
    report_directory = bias_report.path.parent
    results = json.loads((report_directory / "results.json").read_text(encoding="utf-8"))
    for key in "claim", "verdict", "estimate", "low", "high", "p":
        assert [row[key] for row in results["predictions"]] == bias_report.predictions[key].tolist()
    with (report_directory / "tables" / "bias.csv").open(encoding="utf-8") as file:
        assert [float(row["low"]) for row in csv.DictReader(file)] == [row["low"] for row in results["tables"]["bias"]]
    assert {path.suffix for path in (report_directory / "figures").glob("bias-in-training-probe.course.*")} == {
        ".svg",
        ".pdf",
        ".png",
    }
    assert len(bias_report.tables["accuracy-by-subject"]) == 2 * 6 * (2 + 3 + 2)
    assert bias_report.tables["published"]["estimate"].tolist() == bias_report.tables["bias"]["estimate"].tolist()


def test_the_methods_say_what_the_protocol_does(bias_report):
    text = read_report_text(bias_report.path)
    for expected in (
        "“familiar shapes”, limited to the first 20 in the shapes-only condition",
        "ran until accuracy over the last 2,000 trials reached 94%, or for at most 8,000 trials",
        "It withheld “novel shapes” and “novel colours”",
        "Every 2,000 learning trials",
        "The subjects are planted.",
    ):
        assert expected in text


@pytest.fixture(scope="module")
def labelled_report(run_study):
    return report(run_study(LABELS_PROTOCOL))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(bias_report, labelled_report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 400, "height": 800})
        fetched = []
        errors = []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.on("console", lambda message: errors.append(message.text))
        tab.goto(bias_report.path.as_uri())
        assert fetched == [bias_report.path.as_uri()] and not errors
        assert tab.locator(".verdict").all_inner_texts() == bias_report.predictions["verdict"].tolist()
        assert tab.locator(".prediction").last.locator("i").all_inner_texts() == ["t", "p", "p", "dz", "n"]
        assert tab.locator(".frames img").count() and tab.locator(".plot img").count() == 6
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        tab.locator(".table[open] .sql summary").first.click()
        assert tab.locator("pre:visible").inner_text().startswith("SELECT")
        tab.emulate_media(media="print")
        tab.set_viewport_size({"width": 672, "height": 800})  # A4, less its margins
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        tab.goto(labelled_report.path.as_uri())
        assert tab.title() == tab.locator("h1").inner_text() == tab.locator(".prediction strong").inner_text() == MARKUP
        assert tab.locator("b, script").count() == 0
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_labels_stay_text_in_spreadsheets_and_file_names(labelled_report, tmp_path):
    report_directory = labelled_report.path.parent
    assert labelled_report.tables["b"]["condition"].tolist() == ["=1+1", "_<b>o'k", "猫"]
    cells = set()
    for path in [
        *(report_directory / "tables").iterdir(),
        *(export(report_directory, tmp_path / "out") / "data").iterdir(),
    ]:
        cells |= {cell for row in csv.reader(path.read_text(encoding="utf-8").splitlines()) for cell in row}
    assert {"'=1+1", "'-2+3", "'@cow"} <= cells and not {"=1+1", "-2+3", "@cow"} & cells


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"subjects.per_condition": 1}, "One subject a condition gives no interval and no test."),
        ({}, "The subjects do not vary, so there is no interval."),
        ({"subjects.kind": "random"}, "Every subject was censored"),
    ],
)
def test_degenerate_runs_get_plain_sentences_and_no_verdict(run_study, changes, expected):
    result = report(run_study(SMALL_PROTOCOL, set=changes))
    assert set(result.predictions["verdict"]) == {"inconclusive"}
    assert expected in " ".join(result.predictions["sentence"])
    assert not re.search(r"\b(nan|NaN|inf|None)\b", read_report_text(result.path))


TRUNCATION_SCRIPT = """
DELETE FROM trial_log WHERE subject > {0} OR (subject % 2 AND trial > 900);
DELETE FROM object_log WHERE subject > {0} OR (subject % 2 AND trial > 900);
DELETE FROM block_log WHERE (subject, block) NOT IN (SELECT DISTINCT subject, block FROM trial_log);
DELETE FROM recording_log WHERE subject > {0} OR subject % 2;
UPDATE block_log SET outcome = NULL, criterion_at = NULL, trials = 720 WHERE subject % 2 AND learning;
UPDATE subject_log SET status = iif(subject > {0}, 'waiting', 'running') WHERE subject > {0} OR subject % 2;
UPDATE subject_log SET status = 'failed', reason = 'It ran out of memory' WHERE subject = 1;
"""


@pytest.mark.parametrize("started_count", [0, 2, 7])
def test_a_half_finished_run_is_reported_as_such(classes_run, copy_and_modify_log, analyse_run, started_count):
    page, tables = analyse_run(copy_and_modify_log(classes_run, TRUNCATION_SCRIPT.format(started_count)))
    assert page.cautions[0].startswith(f"Unfinished: {16 - started_count // 2} of 16 subjects, of which 1 failed")
    assert tables["subjects"].is_expanded and tables["subjects"].rows["reason"][0] == "It ran out of memory"
    assert len(page.predictions) == 10 and not page.predictions["sentence"].str.contains("nan").any()


def test_a_cohort_extended_after_a_report_is_flagged(bias_run, copy_and_modify_log, analyse_run):
    extensions = json.dumps([{"date": "2027-01-02T10:00", "from": 9, "to": 18, "after_report": True}])
    page, _ = analyse_run(
        copy_and_modify_log(bias_run, f"UPDATE study SET value = '{extensions}' WHERE key = 'extensions'")
    )
    assert "extended from 9 to 18 subjects" in page.cautions[0]


def test_a_report_loads_no_more_than_it_needs(labelled_report):
    script = f"""
import sys
from wuglab.api.results import report
from wuglab.protocols import analysis_validation
assert not {{"pandas", "scipy", "matplotlib"}} & set(sys.modules)
report({str(labelled_report.path.parent)!r})
assert not {{"torch", "pyglet"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
