"""The examples of docs/spatial.md, run for two epochs."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "spatial.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE)


def split_sections(text):
    return {match[1]: match[0] for match in re.finditer(r"(?m)^(\w+):.*\n(?: .*\n)*", text)}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: "-".join(split_sections(text)))
def test_each_example_trains_and_rates(study_runner, example):
    study_runner.write_file(re.findall(r"(?ms)^```csv\n(.*?)^```", PAGE)[0], "ratings.csv")
    text = "".join((split_sections(EXAMPLES[0]) | split_sections(example)).values())
    run = study_runner.run_study(text, subjects__per_condition=1, phases__study__until__at_most__epochs=2)
    [(first_epoch_loss,), (second_epoch_loss,)] = study_runner.query_rows(
        run, "SELECT training_loss FROM losses ORDER BY epoch"
    )
    assert second_epoch_loss < first_epoch_loss
    assert study_runner.query_rows(run, "SELECT min(rating) > 0 AND max(rating) < 1 FROM ratings") == [(1,)]
