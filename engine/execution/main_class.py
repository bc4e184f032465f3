"""Subject classes that are defined in `__main__`, which is a notebook or the running script.

A worker cannot import such a class, so it receives the class by value with its job. The pickle is never stored in
the run directory. Pickles of equal code differ between processes, so edits are detected by a separate checksum.
"""

import dis
import hashlib
import io
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

from pydantic import BaseModel
lazy import cloudpickle

from wuglab.common.errors import InputError
from wuglab.subjects.registry import load_subject_class

MAIN_MODULE = "__main__"
_SERIALISATION_REMEDY = "Create such objects in __init__, or move the class to a module."


class ClassFingerprint(NamedTuple):
    checksum: str
    """The SHA-256 of the class's bytecode, and of the definitions and values in `__main__` that it refers to."""
    module_names: set[str]
    """The modules that it refers to. Their code is not part of `checksum`."""


def is_main_kind(kind_name: str) -> bool:
    """Return whether the value `kind_name` of `subjects.kind` names a class in `__main__`."""
    return kind_name.startswith(f"{MAIN_MODULE}:")


def serialise_main_class(kind_name: str, protocol_directory: Path) -> bytes | None:
    """Return the pickled class of `kind_name`, or None if a worker can import it."""
    if not is_main_kind(kind_name):
        return None
    subject_class = load_subject_class(kind_name, protocol_directory)
    try:
        return cloudpickle.dumps(subject_class)
    except Exception as error:  # an object's `__reduce__` may raise anything
        raise _create_serialisation_error(kind_name, error) from error


def compute_class_fingerprint(kind_name: str, protocol_directory: Path) -> ClassFingerprint:
    """Return the fingerprint of a class in `__main__`. Comments, line numbers and file names do not affect it."""
    subject_class = load_subject_class(kind_name, protocol_directory)
    hasher = _DefinitionHasher()
    try:
        return ClassFingerprint(hasher.compute_checksum(subject_class), hasher.module_names)
    except Exception as error:  # an object's `__reduce__` may raise anything
        raise _create_serialisation_error(kind_name, error) from error


def _create_serialisation_error(kind_name: str, error: Exception) -> InputError:
    return InputError(
        f"{kind_name}: the class refers to an object that cannot be sent to a worker process "
        f"({type(error).__name__}: {error}). {_SERIALISATION_REMEDY}"
    )


class _DefinitionHasher:
    """Hashes values by content. Pickle traverses them, and `_substitute` replaces the parts that vary by process."""

    def __init__(self) -> None:
        self.module_names: set[str] = set()
        self._definitions: list[type | FunctionType] = []

    def compute_checksum(self, root: type) -> str:
        digests = [self._hash_value(root)]
        for definition in self._definitions:  # hashing a definition appends those that it refers to
            if isinstance(definition, type):
                digests.append(self._hash_value(_describe_class(definition)))
            else:
                digests.append(self._hash_value(_describe_function(definition)))
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def _hash_value(self, value: object) -> str:
        buffer = io.BytesIO()
        pickler: Any = cloudpickle.Pickler(buffer, pickle.DEFAULT_PROTOCOL)
        pickler.fast = True  # disables the memo, which depends on object identity
        pickler.persistent_id = self._substitute
        pickler.dump(value)
        return hashlib.sha256(buffer.getvalue()).hexdigest()

    def _substitute(self, value: Any) -> object:
        """Return what to hash in place of `value`, or None to hash `value` itself."""
        if isinstance(value, type | FunctionType):
            if value.__module__ != MAIN_MODULE and "<" not in value.__qualname__:
                self.module_names.add(value.__module__ or "")
                return f"{value.__module__}:{value.__qualname__}"
            if value not in self._definitions:
                self._definitions.append(value)
            return self._definitions.index(value)
        if isinstance(value, ModuleType):
            self.module_names.add(value.__name__)
            return value.__name__
        if isinstance(value, CodeType):
            self.module_names.update(_list_operands(value, "IMPORT_NAME"))
            signature = (value.co_varnames, value.co_argcount, value.co_kwonlyargcount)
            return (value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, signature)
        if isinstance(value, set | frozenset):
            return sorted(map(self._hash_value, value))
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            # A pickled tensor includes the address of its storage.
            return (str(value.dtype), value.tolist())
        if callable(value) and getattr(value, "__module__", None) == MAIN_MODULE and _is_pickled_by_name(value):
            raise TypeError(f"the decorator of {value.__name__} makes it picklable only by import")
        return None


def _is_pickled_by_name(value: object) -> bool:
    """Return whether `value` is a wrapper, such as the result of `functools.cache`, that pickle stores as a name."""
    return type(value).__reduce__ is not object.__reduce__ and isinstance(value.__reduce__(), str)


def _describe_class(definition: type) -> object:
    attributes = {name: value for name, value in vars(definition).items() if not _is_generated(name, value)}
    fields = definition.model_fields if issubclass(definition, BaseModel) else {}
    defaults = {name: (field.default, field.default_factory) for name, field in fields.items()}
    return (definition.__qualname__, definition.__bases__, attributes, defaults)


def _is_generated(name: str, value: object) -> bool:
    """Return whether a class attribute is the bookkeeping of Python or a library, such as `__firstlineno__`."""
    is_special = name.startswith("__") and name.endswith("__")
    return name in ("_abc_impl", "__annotate_func__") or (is_special and not isinstance(value, FunctionType))


def _describe_function(function: FunctionType) -> object:
    global_values = {}
    if function.__globals__.get("__name__") == MAIN_MODULE:
        names = _list_operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
        global_values = {name: _resolve_global(function, name) for name in names if name in function.__globals__}
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return (function.__code__, function.__defaults__, function.__kwdefaults__, closure, global_values)


def _resolve_global(function: FunctionType, name: str) -> object:
    """Return a global of `function`. A pending `lazy import` is resolved in place, because it cannot be pickled."""
    value = function.__globals__[name]
    if isinstance(value, LazyImportType):
        function.__globals__[name] = value.resolve()
    return function.__globals__[name]


def _list_operands(code: CodeType, *operation_names: str) -> Iterator[str]:
    """Yield the operand of each instruction in `operation_names`, in `code` and in its nested functions."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in operation_names:
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_operands(constant, *operation_names)
