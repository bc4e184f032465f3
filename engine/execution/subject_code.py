"""Checksums of a user's subject code, so that one run never mixes trials from two versions of it.

Imports are found in the source text. The result therefore includes imports inside functions, and does not depend on
what else a worker process has imported.
"""

import ast
import hashlib
import json
import pkgutil
import sqlite3
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.engine.execution.main_class import MAIN_MODULE, compute_class_fingerprint, is_main_kind
from wuglab.subjects.registry import is_custom_kind

_INSTALLATION_DIRECTORIES = {"site-packages", "dist-packages"}

# The last segment only: a subject's code may have been corrected before its first trial.
_CODE_WITH_TRIALS = """
SELECT DISTINCT s.kind, g.code FROM subject_log s JOIN segment_log g ON g.subject = s.subject AND g.segment = s.segments
WHERE g.code IS NOT NULL AND EXISTS (SELECT 1 FROM block_log b WHERE b.subject = s.subject AND b.trials)"""


def compute_code_checksums(kind_name: str, protocol_directory: Path) -> dict[str, str]:
    """Return the SHA-256 of `kind_name`'s module and of each local module that it imports, by module name.

    A module is local if it is in the same top-level package or is not installed. A built-in kind has no modules.
    For a class in `__main__`, the checksum of that module covers only the class and what it refers to.
    """
    if not is_custom_kind(kind_name):
        return {}
    if is_main_kind(kind_name):
        fingerprint = compute_class_fingerprint(kind_name, protocol_directory)
        checksums = _compute_module_checksums(fingerprint.module_names, MAIN_MODULE, protocol_directory)
        return {MAIN_MODULE: fingerprint.checksum} | checksums
    root_name = kind_name.partition(":")[0]
    return _compute_module_checksums([root_name], root_name.partition(".")[0], protocol_directory)


def _compute_module_checksums(root_names: Iterable[str], root_package: str, protocol_directory: Path) -> dict[str, str]:
    checksums = {}
    visited_names = set()
    pending_names = list(root_names)
    while pending_names:
        name = pending_names.pop()
        package = name.partition(".")[0]
        if not name or name in visited_names or package in ("wuglab", MAIN_MODULE):
            continue
        visited_names.add(name)
        pending_names.append(name.rpartition(".")[0])
        spec = _find_module(name, protocol_directory)
        if spec is None or not spec.has_location:
            continue
        path = Path(str(spec.origin))
        if not path.is_file() or (package != root_package and _is_installed(path)):
            continue
        source = path.read_bytes()
        checksums[name] = hashlib.sha256(source).hexdigest()
        if path.suffix == ".py":
            with suppress(SyntaxError):  # reported if the subject imports the module
                pending_names += _list_imports(ast.parse(source), spec.parent or "")
    return dict(sorted(checksums.items()))


def check_code_unchanged(kind_name: str, protocol_directory: Path, expected: dict[str, str]) -> None:
    """Raise InputError if the checksums of `kind_name`'s modules are no longer `expected`."""
    if is_main_kind(kind_name):  # the job carries the class itself, so only the modules that it uses can change
        expected = {name: checksum for name, checksum in expected.items() if name != MAIN_MODULE}
        actual = _compute_module_checksums(expected, MAIN_MODULE, protocol_directory)
    else:
        actual = compute_code_checksums(kind_name, protocol_directory)
    if changed := _find_changed_module(actual, expected, protocol_directory):
        raise InputError(f"{changed}: it was edited during the run. Undo that, and run the same command again.")


def check_logged_code(log: sqlite3.Connection, run_directory: Path, protocol_directory: Path) -> None:
    """Raise InputError if a module has changed since any subject of the run logged a trial with it."""
    for kind_name, code in log.execute(_CODE_WITH_TRIALS).fetchall():
        actual = compute_code_checksums(kind_name, protocol_directory)
        if changed := _find_changed_module(actual, json.loads(code), protocol_directory):
            raise InputError(
                f"{changed}: it has changed, and {run_directory} holds trials of {kind_name} from the earlier code. "
                "Undo that to resume, or choose another --out."
            )


def _find_changed_module(actual: dict[str, str], expected: dict[str, str], protocol_directory: Path) -> str | None:
    """Return the path of a module that differs from `expected`, or its name if it no longer exists."""
    # Edited modules come first, because they are the cause of any added or removed import.
    for name in [*sorted(actual.keys() & expected.keys()), *sorted(actual.keys() ^ expected.keys())]:
        if actual.get(name) != expected.get(name):
            if name == MAIN_MODULE:
                return "the subject's class, or a function or variable that it uses"
            spec = _find_module(name, protocol_directory)
            return spec.origin if spec and spec.origin else f"module {name}"
    return None


def _find_module(name: str, protocol_directory: Path) -> ModuleSpec | None:
    """Locate a module as a new worker process would, without importing it or its packages."""
    parent_name = name.rpartition(".")[0]
    if not parent_name:
        # `find_spec` covers editable installations, which are not on sys.path.
        spec = PathFinder.find_spec(name, [str(protocol_directory), *sys.path])
        with suppress(ValueError):  # an imported module without a spec, such as __main__
            spec = spec or find_spec(name)
        return spec
    parent = _find_module(parent_name, protocol_directory)
    if parent is None or parent.submodule_search_locations is None:
        return None
    specs = (pkgutil.get_importer(directory).find_spec(name) for directory in parent.submodule_search_locations)  # type: ignore[union-attr]
    return next(filter(None, specs), None)


def _is_installed(path: Path) -> bool:
    return bool(_INSTALLATION_DIRECTORIES & set(path.parts)) or path.is_relative_to(sysconfig.get_path("stdlib"))


def _list_imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Yield the absolute name of everything that `tree`, a module of `package`, may import."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                with suppress(ImportError):  # a relative import beyond the top-level package
                    base_name = resolve_name("." * level + (module or ""), package)
                    yield from (f"{base_name}.{alias.name}" for alias in aliases)
            case ast.Call(
                func=ast.Attribute(attr="import_module") | ast.Name(id="import_module" | "__import__"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield package + name if name.startswith(".") else name
