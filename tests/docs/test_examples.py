"""Runs the examples in the manual."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import trimesh
from PIL import Image

from wuglab import api
from wuglab.cli import main
from wuglab.cli.arguments import create_parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"))


def split_sections(text):
    return {match[1]: match[0] for match in re.finditer(r"(?m)^(\w+):.*\n(?:[ #].*\n|\n)*", text)}


@pytest.mark.parametrize(
    "example",
    [text for page in ("protocols", "stimuli", "subjects") for text in read_code_blocks(page, "yaml")],
    ids=lambda text: "-".join(split_sections(text)),
)
def test_each_protocol_example_runs(study_runner, example):
    for name in "teapot.obj", "gear.stl":
        trimesh.creation.box().export(study_runner.directory / name)
    for name in "cat.png", "wood.png":
        Image.new("RGB", (9, 9), "tan").save(study_runner.directory / name)
    study_runner.write_file(read_code_blocks("stimuli", "csv")[0], "trials.csv")
    text = "".join((split_sections(read_code_blocks("protocols", "yaml")[0]) | split_sections(example)).values())
    study_runner.check_study(text)
    run = study_runner.run_study(text, subjects={"kind": "oracle", "per_condition": 1})
    assert study_runner.query_rows(run, "SELECT avg(correct) FROM trials") == [(1,)]


def test_tutorial_commands_succeed(study_runner, monkeypatch):
    monkeypatch.chdir(study_runner.directory)
    study_runner.write_file(read_code_blocks("tutorial", "yaml")[0], "new-shapes.yaml")
    small_run_flags = ["--set", "subjects.per_condition=2", "--set", "phases.training.until.at_most.trials=600"]
    for line in "".join(read_code_blocks("tutorial", "sh")).splitlines():
        arguments = shlex.split(line)[1:]
        if arguments[0] == "run":
            arguments += small_run_flags
        assert main(arguments) == 0, line
    exec(read_code_blocks("tutorial", "python")[0])
    assert (study_runner.directory / "dataset" / "dataset_description.json").exists()
    assert (study_runner.directory / "runs/oracle/report.html").exists()


def test_readme_protocol_is_valid(study_runner):
    assert study_runner.check_study(read_code_blocks("../README", "yaml")[0]).subject_count == 12


def test_queries_and_python_examples_run(study_runner, monkeypatch):
    monkeypatch.chdir(study_runner.directory)
    api.run("shape-bias", "runs/a", subjects="oracle", set={"subjects.per_condition": 1}, report=False)
    queries = read_code_blocks("queries", "sql")[0].split(";")[:-1]
    assert len(queries) == 12
    for query in queries:
        assert api.sql("runs/a", query).notna().any().all(), query
    for code in read_code_blocks("queries", "python") + read_code_blocks("subjects", "python"):
        exec(code, {})


@pytest.mark.parametrize("script", ["reference.py", "api_reference.py"])
def test_the_reference_is_up_to_date(script):
    reference = runpy.run_path(str(ROOT / "docs" / script))
    assert reference["build_page"]() == reference["PAGE_PATH"].read_text(encoding="utf-8"), f"run python docs/{script}"


def test_the_gallery_has_each_bundled_study():
    pictured_names = re.findall(r"images/gallery/([\w-]+)\.png", (ROOT / "docs/gallery.md").read_text(encoding="utf-8"))
    assert sorted(pictured_names) == sorted(study["name"] for study in api.list_studies())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_commands_parse(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for target, anchor in re.findall(r"\]\(([\w/.-]+\.md)?#([^)]+)\)", text):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"))
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for line in re.findall(r"(?m)^wuglab (\w+ .*)", "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text))):
        create_parser().parse_args(shlex.split(line, comments=True))
