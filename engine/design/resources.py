"""Resources common to all subjects of a study: the catalogue, built-in sets and users' files."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from wuglab.common.errors import InputError
from wuglab.common.tables import read_table
from wuglab.engine.design.item_sets import SetItem, SetResolver, create_set_item
from wuglab.engine.design.picture_directories import DirectoryPicture, create_directory_pictures, list_picture_files
from wuglab.engine.design.seeding import compute_fingerprint
from wuglab.engine.design.spatial_language import SpatialLanguage
from wuglab.engine.design.table_cards import list_picture_cells, list_shape_columns, resolve_cell_path
from wuglab.protocols import Condition, Stage, Study
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.stimuli.catalogue import SCALES, Catalogue
from wuglab.stimuli.rendering.flat_renderer import FlatRenderer
from wuglab.stimuli.shapes.mesh_loader import list_mesh_files
lazy from wuglab.stimuli.rendering.opengl_renderer import Renderer


class StudyResources:
    """Loads and caches the catalogue, tables, spatial languages and renderers of `study`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.document = study.document
        self.seed = study.protocol.seed
        self.tables: dict[tuple[Path, str | None], list[SetItem]] = {}
        self._languages: dict[str, SpatialLanguage] = {}
        self._renderers: dict[int, Renderer] = {}
        self._flat_renderers: dict[tuple[int, tuple[int, int, int]], FlatRenderer] = {}
        self._directories: dict[tuple[str, str | None], list[DirectoryPicture]] = {}

    @cached_property
    def catalogue(self) -> Catalogue:
        stimuli = self.study.protocol.stimuli
        directory = self.document.protocol_directory
        declared_catalogue = Catalogue(
            meshes={name: directory / shape.mesh for name, shape in stimuli.shapes.items() if shape.mesh},
            up_axes={name: shape.up for name, shape in stimuli.shapes.items() if shape.mesh},
            cards={name: directory / shape.picture for name, shape in stimuli.shapes.items() if shape.picture},
            textures={name: directory / picture for name, picture in stimuli.patterns.items()},
            custom_colours=stimuli.colours,
            custom_categories={name: shape.category for name, shape in stimuli.shapes.items()},
            novel_count=stimuli.novel_shapes,
            novel_seed=stimuli.novel_seed,
            colour_noise=stimuli.colour_noise,
        )
        pictures = self.directory_pictures
        names = tuple(
            name
            for name in dict.fromkeys([*self.list_table_cards(), *pictures])
            if declared_catalogue.encode_label("shape", name) is None
        )
        cards = dict(declared_catalogue.cards)
        categories = dict(declared_catalogue.custom_categories)
        for name in names:
            if name in pictures:
                cards[name] = pictures[name].path
                categories[name] = pictures[name].item.get("category", "")
            elif self.has_file(path := resolve_cell_path(name, directory)):
                cards[name] = path
        return replace(declared_catalogue, cards=cards, custom_categories=categories, table_cards=names)

    @cached_property
    def stages(self) -> list[Stage]:
        """The stages of every condition, including those of probes."""
        conditions = self.study.conditions
        return [stage for condition in conditions for stage in condition.timeline.list_stages(include_probes=True)]

    @cached_property
    def directory_sources(self) -> list[tuple[str, str | None]]:
        """The distinct `directory` and `pattern` of the study's sets."""
        specs = (spec for stage in self.stages for spec in stage.sets.values())
        return list(dict.fromkeys((spec.directory, spec.pattern) for spec in specs if spec.directory is not None))

    @cached_property
    def directory_pictures(self) -> dict[str, DirectoryPicture]:
        """The pictures in the directories of the study's sets, by name. Each has the fields of all its patterns."""
        pictures: dict[str, DirectoryPicture] = {}
        for directory, pattern in self.directory_sources:
            # An unreadable directory is reported by the set that uses it.
            with suppress(InputError):
                for path, item in self._load_pictures(directory, pattern):
                    earlier = pictures.get(item["name"], DirectoryPicture(path, {}))
                    pictures[item["name"]] = DirectoryPicture(earlier.path, item | earlier.item)
        return pictures

    def list_picture_files(self, directory: Path) -> list[str]:
        """Return the POSIX paths of the pictures in `directory`, relative to it."""
        return list_picture_files(directory)

    def _load_pictures(self, directory: str, pattern: str | None) -> list[DirectoryPicture]:
        if (directory, pattern) not in self._directories:
            path = self.document.protocol_directory / directory
            file_names = self.list_picture_files(path)
            self._directories[directory, pattern] = create_directory_pictures(directory, path, file_names, pattern)
        return self._directories[directory, pattern]

    def load_directory(self, directory: str, pattern: str | None) -> list[SetItem]:
        """Return one item per picture in a set's `directory`, with the fields that `pattern` gives."""
        pictures = self._load_pictures(directory, pattern)
        for path, item in pictures:
            if (other_path := self.directory_pictures[item["name"]].path) != path:
                raise InputError(f'{path} and {other_path} would both be named "{item["name"]}". Rename one.')
        return [picture.item for picture in pictures]

    def has_file(self, path: Path) -> bool:
        """Return whether the study can read a file at `path`."""
        return os.path.isfile(path)

    def list_table_cards(self) -> list[str]:
        """Return the table cells that name a picture file as a shape, whether or not the file exists."""
        directory = self.document.protocol_directory
        sources = dict.fromkeys((spec.table, spec.sheet) for stage in self.stages for spec in stage.sets.values())
        rows: list[SetItem] = []
        for file_name, sheet in sources:
            if file_name is not None:
                # An unreadable table is reported by the set that uses it.
                with suppress(InputError):
                    rows += self.load_table(directory / file_name, sheet)
        return list_picture_cells(rows, list_shape_columns(self.stages)) if rows else []

    @cached_property
    def _catalogue_sets(self) -> dict[str, list[SetItem]]:
        return self.catalogue.build_sets()

    def get_built_in_sets(self, condition: Condition) -> Mapping[str, list[SetItem]]:
        return self._catalogue_sets | ({} if condition.spatial is None else self.get_language(condition).sets)

    def get_language(self, condition: Condition) -> SpatialLanguage:
        key = compute_fingerprint(condition.spatial)
        if key not in self._languages:
            self._languages[key] = SpatialLanguage(self.document, condition.spatial or {})
        return self._languages[key]

    def create_set_resolver(
        self, condition: Condition, stage: Stage, replicate: int, due: int | None = None
    ) -> SetResolver:
        """Create the resolver of a replicate's sets in `stage`. `due` distinguishes the occurrences of a probe."""
        # The outermost repeat, so that the phases of one pass through a group use the same sample.
        block = (stage.tags.get("repeat", "").partition(".")[0], due)
        return SetResolver(
            self.document,
            stage.sets,
            self.get_built_in_sets(condition),
            self.load_table,
            self.load_directory,
            self.seed,
            replicate,
            block,
        )

    def load_table(self, path: Path, sheet: str | None) -> list[SetItem]:
        """Return one item per row of the table at `path`. `sheet` selects an xlsx sheet."""
        if (path, sheet) not in self.tables:
            self.tables[path, sheet] = [
                create_set_item(row) for row in read_table(path, sheet=sheet).get_located_rows()
            ]
        return self.tables[path, sheet]

    def list_files(self) -> list[Path]:
        """Return the user's stimulus files, and the tables that have been read so far."""
        catalogue = self.catalogue
        ratings = [path for language in self._languages.values() for path in language.files]
        return [
            *ratings,
            *(path for mesh_path in catalogue.meshes.values() for path in list_mesh_files(mesh_path)),
            *catalogue.cards.values(),
            *catalogue.textures.values(),
            *dict.fromkeys(path for path, _ in self.tables),
        ]

    def get_max_object_size(self, condition: Condition) -> float:
        """Return the object size that all layouts allow for, so that spacing does not reveal the trial type."""
        return condition.world.largest or (SCALES["size"].named_values["large"] if self._has_sized_objects else 1)

    @cached_property
    def _has_sized_objects(self) -> bool:
        trial_types = [
            trial_type
            for condition in self.study.conditions
            for stage in condition.timeline.list_stages(include_probes=True)
            for trial_type in stage.trials.values()
        ]
        return any(object_spec.size for trial_type in trial_types for object_spec in trial_type.objects.values())

    def get_renderer(self, resolution: int) -> Renderer:
        """Return the cached renderer for frames of `resolution` by `resolution` pixels."""
        if resolution not in self._renderers:
            self._renderers[resolution] = Renderer(self.catalogue, resolution)
        return self._renderers[resolution]

    def get_phase_renderer(self, phase: RoomPhase, resolution: int) -> Renderer | FlatRenderer:
        """Return the cached renderer for the `display` of `phase`. A flat one does not load OpenGL."""
        if not phase.is_flat:
            return self.get_renderer(resolution)
        key = (resolution, phase.background)
        if key not in self._flat_renderers:
            self._flat_renderers[key] = FlatRenderer(self.catalogue, resolution, phase.background)
        return self._flat_renderers[key]

    def get_render_function(self, phase: RoomPhase, resolution: int) -> Callable[..., np.ndarray]:
        """Return the `render_frames` method of `get_phase_renderer`."""
        return self.get_phase_renderer(phase, resolution).render_frames
