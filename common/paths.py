"""The error for a stimulus file that does not exist."""

from difflib import get_close_matches
from pathlib import Path

from wuglab.common.errors import InputError


def require_file(path: Path) -> None:
    """Raise an InputError that names the probable cause unless `path` is a regular file."""
    if path.is_file():
        return
    if "\\" in path.name:
        remedy = "Separate directories with / in place of a backslash."
    else:
        names = {sibling.name.casefold(): sibling.name for sibling in path.parent.glob("*") if sibling.is_file()}
        matches = get_close_matches(path.name.casefold(), names, n=1, cutoff=0.8)
        remedy = f'Did you mean "{names[matches[0]]}"?' if matches else "Check its name and directory."
    raise InputError(f"{path}: there is no such file. {remedy}")
