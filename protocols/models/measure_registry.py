"""The registry of measure kinds: the entry-point group `wuglab.measures`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any

from pydantic import Field, create_model

from wuglab.common.errors import InputError
from wuglab.common.registry import Registry
from wuglab.protocols.models.base import ProtocolModel
from wuglab.protocols.models.measures import Measure


@dataclass(frozen=True)
class MeasureSpec:
    """One kind of measure. The name of its entry point is the key that a protocol writes under `analysis`.

    Attributes:
        settings_model: The `Measure` subclass that declares this kind's keys. No other kind may use the same class.
        description: One sentence for the reference and the JSON Schema.
        function_path: `module:function`, where the function maps a `StudyLog` and a `settings_model` instance to a
            `MeasureResult`. Only a report imports it, so `check` does not load its dependencies.
    """

    settings_model: type[Measure]
    description: str
    function_path: str

    def load_function(self) -> Callable[..., Any]:
        """Import and return the function that computes the measure."""
        try:
            return resolve_name(self.function_path)
        except Exception as error:  # importing runs the plug-in's code, which may raise anything
            raise InputError(
                f'wuglab.measures: function_path "{self.function_path}" cannot be imported '
                f"({type(error).__name__}: {error}). Repair the plug-in that declares {self.settings_model.__name__}."
            ) from error


MEASURE_SPECS = Registry("wuglab.measures", MeasureSpec)


def is_builtin_measure(name: str) -> bool:
    """Return whether wuglab itself declares the measure kind `name`."""
    return MEASURE_SPECS.get_provider(name).distribution == "wuglab"


def build_entry_model(names: Iterable[str] | None = None) -> type[ProtocolModel]:
    """Return a model of an `analysis` entry as it is written, with one optional key for each measure kind.

    Args:
        names: The registered kinds to include. Only these are imported. None includes every kind.
    """
    return _create_entry_model(
        tuple((name, MEASURE_SPECS[name]) for name in (MEASURE_SPECS if names is None else names))
    )


@cache
def _create_entry_model(specs: tuple[tuple[str, MeasureSpec], ...]) -> type[ProtocolModel]:
    # Aliases allow a kind's name to be a non-identifier or an attribute of BaseModel.
    fields: dict[str, Any] = {
        f"kind_{index}": (spec.settings_model | None, Field(None, alias=name, description=spec.description))
        for index, (name, spec) in enumerate(specs)
    }
    description = "One measure: a single key that names its kind, holding that kind's settings."
    return create_model("MeasureKinds", __base__=ProtocolModel, __doc__=description, **fields)
