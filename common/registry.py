"""Named plug-ins that installed distributions declare as entry points. wuglab's built-ins are declared the same way."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import Distribution, EntryPoint, EntryPoints, entry_points

from wuglab.common.errors import InputError


@dataclass(frozen=True)
class Provider:
    """The installed distribution that declares a plug-in."""

    distribution: str
    version: str


@cache
def _scan_entry_points() -> EntryPoints:
    return entry_points()


def _get_provider(entry_point: EntryPoint) -> Provider:
    assert entry_point.dist is not None
    return _read_provider(entry_point.dist)


@cache
def _read_provider(distribution: Distribution) -> Provider:
    """Each access to `name` or `version` parses the distribution's metadata file again."""
    return Provider(distribution.name, distribution.version)


class Registry[T](Mapping[str, T]):
    """The plug-ins of one entry-point group, by name. A plug-in is imported when it is first looked up.

    Args:
        group: The entry-point group, such as `wuglab.tasks`.
        expected_type: The class of which every plug-in in the group is an instance.
    """

    def __init__(self, group: str, expected_type: type[T]) -> None:
        self.group = group
        self._expected_type = expected_type
        self._loaded_plugins: dict[str, T] = {}

    @cached_property
    def _entry_points(self) -> dict[str, list[EntryPoint]]:
        by_name: dict[str, list[EntryPoint]] = {}
        for entry_point in _scan_entry_points().select(group=self.group):
            by_name.setdefault(entry_point.name, []).append(entry_point)
        return dict(sorted(by_name.items()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entry_points)

    def __len__(self) -> int:
        return len(self._entry_points)

    def __contains__(self, name: object) -> bool:
        return name in self._entry_points

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded_plugins:
            self._loaded_plugins[name] = self._load_plugin(name)
        return self._loaded_plugins[name]

    def get_provider(self, name: str) -> Provider:
        """Return the distribution that declares `name`, without importing the plug-in."""
        return _get_provider(self._get_entry_point(name))

    def _get_entry_point(self, name: str) -> EntryPoint:
        candidates = self._entry_points[name]
        if len(candidates) > 1:
            distributions = " and ".join(sorted(_get_provider(candidate).distribution for candidate in candidates))
            raise InputError(f'{self.group}: "{name}" is declared by {distributions}. Uninstall or rename a plug-in.')
        return candidates[0]

    def _load_plugin(self, name: str) -> T:
        entry_point = self._get_entry_point(name)
        try:
            plugin = entry_point.load()
        except Exception as error:  # importing runs the plug-in's code, which may raise anything
            raise self._create_error(entry_point, f"cannot be imported ({type(error).__name__}: {error})") from error
        if not isinstance(plugin, self._expected_type):
            raise self._create_error(entry_point, f"is not an instance of {self._expected_type.__name__}")
        return plugin

    def _create_error(self, entry_point: EntryPoint, cause: str) -> InputError:
        distribution = _get_provider(entry_point).distribution
        return InputError(
            f'{self.group}: "{entry_point.name}" ({entry_point.value}) {cause}. Repair or uninstall {distribution}.'
        )
