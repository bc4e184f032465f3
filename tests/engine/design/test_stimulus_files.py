import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from wuglab.engine.replay import load_replay
from wuglab.engine.validation.validator import load_and_validate_study

TABLE_STUDY = """\
name: pictures
subjects: {kind: oracle, per_condition: 1}
stimuli: {novel_shapes: 1}
sets: {list: {table: trials.csv}}
trials:
  naming:
    each: {t: list}
    say: "{t.word}"
    options: {target: {shape: $t.imageFile, size: large}}
    correct: target
phases: [{name: training, task: point, trials: [naming], order: fixed}]
"""


@pytest.fixture
def write_table(study_runner):
    (study_runner.directory / "images").mkdir()
    Image.new("RGB", (8, 8), (255, 0, 0)).save(study_runner.directory / "images/red.png")
    Image.new("RGB", (8, 8), (0, 255, 0)).save(study_runner.directory / "images/green.PNG")
    (study_runner.directory / "unused.png").write_text("not a picture")

    def write(*cells):
        rows = [f"word{index},{cell},unused.png\n" for index, cell in enumerate(cells)]
        (study_runner.directory / "trials.csv").write_text("word,imageFile,source\n" + "".join(rows))

    return write


def test_cells_that_name_pictures_are_drawn_as_cards(study_runner, write_table):
    write_table("images/red.png", ".\\images\\green.PNG", "cow")
    run = study_runner.run_study(TABLE_STUDY)
    shapes = study_runner.query_rows(run, "SELECT shape FROM options ORDER BY trial")
    assert shapes == [("images/red.png",), (".\\images\\green.PNG",), ("cow",)]
    shutil.rmtree(study_runner.directory / "images")
    for trial, colour in (1, (255, 0, 0)), (2, (0, 255, 0)):
        assert (load_replay(run, 1, trial).render_frames()[0] == colour).all(axis=-1).sum() > 100


def test_table_cards_change_no_other_code_or_set(study_runner, write_table):
    write_table("cow")
    before = load_and_validate_study(study_runner.write_file(TABLE_STUDY)).resources.catalogue
    write_table("images/red.png")
    after = load_and_validate_study(study_runner.write_file(TABLE_STUDY)).resources.catalogue
    assert after.labels["shape"] == [*before.labels["shape"], "images/red.png"]
    assert after.build_sets() == before.build_sets()


def test_missing_picture_of_an_unused_row_shifts_no_code(study_runner, write_table):
    write_table("images/green.PNG", "images/red.png")
    text = TABLE_STUDY.replace("trials.csv}", "trials.csv, where: {word: word1}}")
    expected = load_and_validate_study(study_runner.write_file(text)).resources.catalogue.encode_label(
        "shape", "images/red.png"
    )
    (study_runner.directory / "images/green.PNG").unlink()
    assert (
        load_and_validate_study(study_runner.write_file(text)).resources.catalogue.encode_label(
            "shape", "images/red.png"
        )
        == expected
    )
    assert (load_replay(study_runner.run_study(text), 1, 1).render_frames()[0] == (255, 0, 0)).all(axis=-1).sum() > 100


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("images/absent.png", "no picture file"),
        ("C:\\images\\red.png", "relative to the protocol"),
        ("unused.png", "cannot be read as a picture"),
    ],
)
def test_bad_picture_cell_is_located(study_runner, write_table, cell, cause):
    write_table("images/red.png", cell)
    message = study_runner.get_check_error(TABLE_STUDY)
    assert cause in message
    assert "trials.csv:3, column imagefile" in message


def test_files_lists_buffers_and_table_pictures(study_runner, write_table):
    write_table("images\\red.png")
    (study_runner.directory / "box").mkdir()
    trimesh.creation.box().export(study_runner.directory / "box/box.gltf")
    text = TABLE_STUDY.replace("novel_shapes: 1", "shapes: {crate: {mesh: box/box.gltf}}")
    expected = {
        study_runner.directory / "trials.csv",
        study_runner.directory / "images/red.png",
        *(study_runner.directory / "box").iterdir(),
    }
    assert set(load_and_validate_study(study_runner.write_file(text)).resources.list_files()) == expected


def test_up_axis_reaches_the_frame(study_runner):
    trimesh.creation.box([1, 1, 8]).export(study_runner.directory / "rod.stl")
    stimuli = {"shapes": {"rod": {"mesh": "rod.stl", "up": "z"}}}
    options = {"target": {"shape": "rod", "colour": "red", "size": "large"}}
    run = study_runner.run_study(stimuli=stimuli, trials__naming__options=options)
    frame = load_replay(run, 1, 1).render_frames()[0].astype(int)
    rows, columns = np.nonzero(frame[..., 0] > 3 * frame[..., 1])
    assert np.ptp(rows) > 3 * np.ptp(columns)


def test_up_axis_is_refused_for_a_picture(study_runner):
    assert "up applies only to a mesh" in study_runner.get_check_error(
        stimuli={"shapes": {"card": {"picture": "a.png", "up": "z"}}}
    )
