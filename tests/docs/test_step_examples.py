"""Runs the examples in the manual of trials with steps."""

import json
import re
from pathlib import Path

import yaml

PAGE = (Path(__file__).parents[2] / "docs" / "steps.md").read_text(encoding="utf-8")


def test_the_examples_run_and_need_memory(study_runner):
    sets, *examples = map(yaml.safe_load, re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE))
    trials = {name: trial_type for example in examples for name, trial_type in example["trials"].items()}
    phases = [{"name": name, "task": "point", "trials": name} for name in trials if name not in ("first", "second")]
    phases.append({"name": "words", "task": "point", "trials": ["first", "second"]})
    protocol = {"name": "examples", "subjects": {"kind": "oracle", "per_condition": 1}, **sets, "trials": trials}
    text = json.dumps(protocol | {"phases": phases})
    (note,) = [note for note in study_runner.check_study(text).notes if "in first, second" in note]
    assert re.search("about (49|50|51)%", note)
    run = study_runner.run_study(text)
    assert study_runner.query_rows(run, "SELECT avg(correct), count(DISTINCT trial_type) FROM responses") == [(1, 8)]
    query = "SELECT count(*), sum(tags ->> 'w' = tags ->> 'v') FROM trials WHERE phase = 'words'"
    assert study_runner.query_rows(run, query) == [(24, 0)]
    assert study_runner.query_rows(run, re.search(r"(?ms)^```sql\n(.*?)^```", PAGE)[1])
