"""Trained subjects, replays of logged trials, and attention dashboards."""

from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from PIL.Image import DecompressionBombError, Image
lazy from PIL.Image import open as open_image
lazy from PIL.PngImagePlugin import PngInfo

from wuglab.api.pictures import PicturePath
from wuglab.common.errors import InputError
lazy from wuglab.analysis.plotting.attention_dashboard import render_dashboard
lazy from wuglab.engine.replay import load_replay, load_trained_subject
lazy from wuglab.stimuli.rendering.contact_sheet import add_caption, create_contact_sheet
lazy from wuglab.subjects.a3c.agent import A3CAgent
lazy from wuglab.subjects.a3c.saliency import compute_saliency
lazy from wuglab.subjects.base import Briefing, Subject

_FRAME_DURATION_MS = 400
_LAST_FRAME_DURATION_MS = 1500
_PICTURE_COMMENT = "Written by wuglab"


def trained_subject(run: str | Path, subject: int, kind: type[Subject] | None = None) -> Any:
    """Load subject number `subject` from its final checkpoint. For a `module:Class` kind, pass the class as `kind`."""
    return load_trained_subject(Path(run), subject, kind)


def replay(run: str | Path, subject: int, trial: int, out: str | Path, resolution: int | None = None) -> Path:
    """Render a logged trial with the subject's moves, and return `out`.

    Args:
        run: The run directory.
        subject: The subject's number.
        trial: The trial's number in the view `trials`.
        out: A .gif for an animation, or a .png for the frames side by side.
        resolution: The side of a frame in pixels; by default the subject's.
    """
    is_animated = _is_animation_path(out)
    if resolution is not None and not 8 <= resolution <= 1024:
        raise InputError(f"--resolution: expected 8 to 1024 pixels; found {resolution}.")
    trial_replay = load_replay(Path(run), subject, trial, resolution)
    row = trial_replay.trial
    outcome = {None: "", 0: ": wrong", 1: ": correct"}[row["correct"]]
    frames = list(trial_replay.iterate_frames())
    notes = [f"move {number}: {frame.move_name}" for number, frame in enumerate(frames[:-1], 1)]
    notes.append("timed out" if row["timed_out"] else f"chose {row['choice']}{outcome}")
    tiles = [add_caption(frame.pixels, f"“{frame.instruction}”", note) for frame, note in zip(frames, notes)]
    return _save_pictures(tiles if is_animated else [create_contact_sheet(tiles, min(6, len(tiles)))], out)


def dashboard(
    run: str | Path, subject: int, out: str | Path, trial: int | None = None, instruction: str | None = None
) -> Path:
    """Plot the attention of a trained agent in a logged trial's room, and return `out`.

    Args:
        run: The run directory.
        subject: The number of an a3c subject with `mixing: attention`.
        out: A .png for the first frame, or a .gif for every frame until the agent chooses.
        trial: The trial's number in the view `trials`; by default the subject's last.
        instruction: Replaces the trial's instruction.
    """
    is_animated = _is_animation_path(out)
    environment = load_replay(Path(run), subject, trial, instruction=instruction).environment
    agent = trained_subject(run, subject)
    if not isinstance(agent, A3CAgent) or agent.settings.mixing != "attention":
        raise InputError(
            f"{run}: subject {subject} has no layerwise attention. Train an a3c agent with mixing: attention."
        )
    agent.begin(Briefing(environment.phase.task, False, environment.instructions, has_steps=environment.has_steps))
    rng = np.random.default_rng(0)
    pictures = []
    while environment.is_active[0] and (is_animated or not pictures):
        view = environment.get_view(rng)
        pictures.append(
            render_dashboard(f"“{environment.instructions[view.instruction[0]]}”", *compute_saliency(agent, view))
        )
        environment.step(agent.respond(view))
    return _save_pictures(pictures, out)


def _is_animation_path(out: str | Path) -> bool:
    if Path(out).suffix.lower() not in (".gif", ".png"):
        raise InputError(f"{out}: end the name with .gif for an animation, or .png for a still.")
    return Path(out).suffix.lower() == ".gif"


def _save_pictures(pictures: list[Image], out: str | Path) -> Path:
    path = Path(out)
    if (path.is_symlink() or path.exists()) and not _is_wuglab_picture(path):
        raise InputError(f"{out}: this is not known as earlier output, and is not overwritten. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    png_info = PngInfo()
    png_info.add_text("comment", _PICTURE_COMMENT)
    options: dict[str, Any] = {"comment": _PICTURE_COMMENT, "pnginfo": png_info}
    if pictures[1:]:
        durations = [_FRAME_DURATION_MS] * (len(pictures) - 1) + [_LAST_FRAME_DURATION_MS]
        options |= {"save_all": True, "append_images": pictures[1:], "duration": durations, "loop": 0}
    pictures[0].save(path, **options)
    return PicturePath(path)


def _is_wuglab_picture(path: Path) -> bool:
    """Return whether `replay` or `dashboard` wrote the file at `path`."""
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with open_image(path, formats=("GIF", "PNG")) as picture:
            return picture.info.get("comment") in (_PICTURE_COMMENT, _PICTURE_COMMENT.encode())
    except OSError, ValueError, DecompressionBombError:
        return False
