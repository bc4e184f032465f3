"""Writing output without overwriting unrelated files, following symbolic links or leaving stale files."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wuglab.common.atomic_write import write_atomically
from wuglab.common.errors import InputError

# Version 0.1.0 did not write these files, so a run directory without a manifest may hold a user's own.
_UNRESERVED_NAMES = {"report.md", "report.bib"}


@contextmanager
def stage_output(directory: Path, output_name: str, *, is_run: bool = False) -> Iterator[Path]:
    """Yield an empty directory, and then replace the previous output of `output_name` in `directory` with its files.

    A manifest in `directory` lists the files of the previous output. No other file is changed or deleted.

    Args:
        directory: Created if necessary.
        output_name: Names the manifest, such as "report" or "preview".
        is_run: A run directory reserves the names of its report, so it needs no manifest to replace them.

    Raises:
        InputError: A new file has the name of an unrelated one. Nothing has been changed.
    """
    directory.mkdir(parents=True, exist_ok=True)
    manifest = directory / f".wuglab-{output_name}.json"
    with TemporaryDirectory(prefix=".wuglab-", dir=directory) as temporary:
        staging = Path(temporary, "output")
        staging.mkdir()
        yield staging
        names = {path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()}
        previous = _read_manifest(manifest)
        if previous is None:
            previous = (names - _UNRESERVED_NAMES) | _list_report_files(directory) if is_run else set()
        subdirectories = {directory / Path(name).parent for name in names} - {directory}
        links = {path for path in subdirectories if path.is_symlink()}
        _check_collisions(directory, names, previous, links, is_run)
        for link in links:
            link.unlink()
        for subdirectory in subdirectories:
            subdirectory.mkdir(exist_ok=True)
        for name in previous - names:
            path = directory / name
            if _is_inside(directory, name) and (path.is_symlink() or path.is_file()):
                path.unlink(missing_ok=True)
        # The manifest comes first, so that an interrupted update leaves no file unlisted.
        with write_atomically(manifest, Path(temporary, "manifest")) as temporary_path:
            temporary_path.write_text(json.dumps(sorted(names), indent=1), encoding="utf-8")
        for name in names:
            (staging / name).replace(directory / name)


def _check_collisions(directory: Path, names: set[str], previous: set[str], links: set[Path], is_run: bool) -> None:
    for name in sorted(names):
        path = directory / name
        if path.parent in links:
            collision = None if is_run else path.parent
        elif path.parent.exists() and not path.parent.is_dir():
            collision = path.parent
        elif path.is_symlink() or path.is_file():
            collision = None if name in previous else path
        else:
            collision = path if path.exists() else None
        if collision:
            remedy = "Move it away." if is_run else "Move it away, or choose another --out."
            raise InputError(f"{collision}: this is not known as earlier output, and is not overwritten. {remedy}")


def _is_inside(directory: Path, name: str) -> bool:
    """Return whether a manifest's entry is a plain relative path with no symbolic link among its directories."""
    root = directory.resolve()
    parent = (root / name).parent
    return parent.is_relative_to(root) and parent.resolve() == parent


def _read_manifest(path: Path) -> set[str] | None:
    """Return the listed names, or None if the manifest is missing or damaged."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        names = json.loads(path.read_bytes())
    except ValueError:
        return None
    # Only the file types that are written can be deleted: a manifest cannot name the log or a checkpoint.
    pattern = re.compile(r"report\.(html|md|bib)|results\.json|((tables|figures)/)?[\w.-]+\.(csv|png|svg|pdf)")
    return {name for name in names if pattern.fullmatch(str(name))} if isinstance(names, list) else None


def _list_report_files(directory: Path) -> set[str]:
    """Return the tables and figures that `report.html` refers to. Reports written by 0.1.0 have no manifest."""
    path = directory / "report.html"
    if path.is_symlink() or not path.is_file():
        return set()
    html = path.read_text(encoding="utf-8", errors="replace")
    tables = re.findall(r" (tables/[\w.-]+\.csv)</p>", html)
    figures = re.findall(r">(figures/[\w.-]+)\.svg, ", html)
    return {*tables, *(f"{figure}.{suffix}" for figure in figures for suffix in ("svg", "pdf", "png"))}
