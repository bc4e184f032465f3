"""Listing, copying, validating and previewing protocols."""

import json
import os
import re
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, TypedDict

from wuglab.api.output_files import stage_output
from wuglab.api.pictures import PictureList, PicturePath
from wuglab.common.errors import InputError
from wuglab.protocols import ProtocolSource, list_bundled_studies
from wuglab.protocols.loading.default_size import inline_default_size
from wuglab.protocols.loading.document import read_document
from wuglab.protocols.loading.loader import find_protocol_path
lazy from wuglab.engine.validation.design_summary import DesignSummary, summarise_design
lazy from wuglab.engine.validation.preview import render_preview_trials
lazy from wuglab.engine.validation.validator import load_and_validate_study
lazy from wuglab.protocols.json_schema import build_json_schema
lazy from wuglab.stimuli.rendering.contact_sheet import add_caption, create_contact_sheet
lazy from wuglab.subjects.base import Subject
lazy from wuglab.subjects.registry import SUBJECT_SPECS

DEFAULT_SOURCE_STUDY = "first-words"


class BundledStudy(TypedDict):
    name: str
    sizes: list[str]
    question: str


def list_studies() -> list[BundledStudy]:
    """Return the name, question and sizes of each bundled study."""
    documents = {name: read_document(path).data for name, path in list_bundled_studies().items()}
    return [
        {"name": name, "sizes": list(data["sizes"]), "question": data["question"]} for name, data in documents.items()
    ]


def new(path: str | Path, source: str | Path = DEFAULT_SOURCE_STUDY) -> Path:
    """Write a commented copy of a study to edit, and beside it the JSON Schema that editors complete it from.

    The overrides of the default size are written into the copy's body, so that it runs as it reads.
    """
    path = Path(path)
    text = inline_default_size(read_document(find_protocol_path(source)))
    text = re.sub(r"(?m)^name:.*", lambda _: f"name: {json.dumps(path.stem, ensure_ascii=False)}", text, count=1)
    schema_path = path.parent / "wuglab.schema.json"
    if path == schema_path or (os.path.lexists(schema_path) and not _is_protocol_schema(schema_path)):
        raise InputError(f"{schema_path}: the schema needs this name, and nothing is overwritten. Rename the file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(f"# yaml-language-server: $schema=wuglab.schema.json\n{text}")
    except FileExistsError:
        raise InputError(f"{path}: it exists already, and nothing is overwritten. Choose another name.") from None
    schema_path.write_text(json.dumps(schema(), indent=1))
    return path


def _is_protocol_schema(path: Path) -> bool:
    """Return whether `path` is a regular file that some version of `new` wrote."""
    if path.is_symlink() or not path.is_file():
        return False
    try:
        content = json.loads(path.read_bytes())
        return content["title"] == "Protocol" and "TrialType" in content["$defs"]
    except KeyError, TypeError, ValueError:
        return False


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a protocol file."""
    return build_json_schema({name: spec.settings_model for name, spec in SUBJECT_SPECS.items() if spec.settings_model})


def check(
    protocol: ProtocolSource,
    *,
    size: str | None = None,
    seed: int | None = None,
    subjects: str | type[Subject] | None = None,
    set: Mapping[str, Any] | None = None,
) -> DesignSummary:
    """Validate a study, and return its design table, notes and cost. The parameters are those of `run`.

    Raises:
        InputError: It lists every error in the protocol.
    """
    return summarise_design(load_and_validate_study(protocol, size=size, seed=seed, subjects=subjects, overrides=set))


def preview(
    protocol: ProtocolSource,
    out: str | Path = "preview",
    *,
    size: str | None = None,
    seed: int | None = None,
    subjects: str | type[Subject] | None = None,
    set: Mapping[str, Any] | None = None,
    each: int = 6,
) -> PictureList:
    """Render `each` sample trials of every type, and return the paths of one PNG per condition in the directory `out`.

    Frames have the subject's resolution. The other parameters are those of `run`.
    """
    validated_study = load_and_validate_study(protocol, size=size, seed=seed, subjects=subjects, overrides=set)
    paths = PictureList()
    with stage_output(Path(out), "preview") as staging:
        for condition, samples in groupby(
            render_preview_trials(validated_study, each), lambda sample: sample.condition
        ):
            tiles = [
                add_caption(
                    sample.frame,
                    sample.instruction and f"“{sample.instruction}”",
                    f"{sample.trial_type}: {' | '.join(sample.option_names)}",
                )
                for sample in samples
            ]
            # File systems limit a name to 255 bytes, not characters.
            name = re.sub(r"\W+", "-", condition)[:80].encode()[:240].decode(errors="ignore")
            paths.append(PicturePath(out, f"{len(paths) + 1}-{name}.png"))
            create_contact_sheet(tiles, each).save(staging / paths[-1].name)
    return paths
