"""Prepares a glTF or GLB file for trimesh, which silently ignores several features that change the geometry."""

import json
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Self
from urllib.parse import unquote

from wuglab.common.errors import InputError
from wuglab.stimuli.shapes.limits import read_limited_bytes

_INSTANCING = "EXT_mesh_gpu_instancing"
_VISIBILITY = "KHR_node_visibility"
# Prefixes of the extensions that are applied or have no effect on geometry.
_SUPPORTED_EXTENSIONS = (
    _VISIBILITY,
    "KHR_mesh_quantization",
    "KHR_materials_",
    "EXT_materials_",
    "KHR_texture_",
    "EXT_texture_",
    "MSFT_texture_",
    "KHR_lights_",
    "EXT_lights_",
)
_FEATURE_NAMES = {
    "KHR_draco_mesh_compression": "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
    _INSTANCING: "GPU instancing",
}


@dataclass(frozen=True)
class GltfFile:
    path: Path
    tree: Any
    """The parsed JSON."""
    binary_chunk: bytes
    """A GLB file's embedded buffer."""

    @classmethod
    def read_file(cls, path: Path) -> Self:
        """Parse the glTF or GLB file at `path` without reading the files that it refers to."""
        data = read_limited_bytes(path)
        if not data.startswith(b"glTF"):
            return cls(path, json.loads(data), b"")
        version, _, json_length = struct.unpack_from("<3I", data, 4)
        if version != 2:
            raise InputError(f"{path}: glTF version {version} is not supported. Export it as glTF 2.")
        json_end = 20 + json_length
        return cls(path, json.loads(data[20:json_end]), data[json_end + 8 :])

    def list_buffer_paths(self) -> dict[str, Path]:
        """Map each external buffer's URI to its file, which must lie in or below the mesh's directory."""
        uris = [buffer["uri"] for buffer in self.tree.get("buffers", []) if "uri" in buffer]
        return {uri: self._resolve_uri(uri) for uri in uris if not uri.startswith("data:")}

    def extract_geometry(self) -> tuple[bytes, dict[str, bytes]]:
        """Return glTF JSON that holds only the visible nodes of the default scene, and its buffers by URI."""
        if not str(version := self.tree.get("asset", {}).get("version", "2")).startswith("2"):
            raise InputError(f"{self.path}: glTF version {version} is not supported. Export it as glTF 2.")
        for extension in self.tree.get("extensionsRequired", []):
            if not extension.startswith(_SUPPORTED_EXTENSIONS):
                raise self._create_extension_error(extension)

        nodes: list[dict[str, Any]] = [{} for _ in self.tree.get("nodes", [])]
        scenes = self.tree.get("scenes") or [{}]
        roots = scenes[self.tree.get("scene", 0)].get("nodes", [])
        for index in self._walk_visible_nodes(roots):
            node = self.tree["nodes"][index]
            self._check_node(node)
            keys = ("mesh", "children", "matrix", "translation", "rotation", "scale")
            nodes[index] = {key: node[key] for key in keys if key in node}
        meshes = [
            {"primitives": [_strip_primitive(primitive) for primitive in mesh["primitives"]]}
            for mesh in self.tree.get("meshes", [])
        ]
        geometry = {key: self.tree[key] for key in ("accessors", "bufferViews") if key in self.tree} | {
            "buffers": [{"uri": buffer.get("uri", "")} for buffer in self.tree.get("buffers", [])],
            "meshes": meshes,
            "nodes": nodes,
            "scenes": [{"nodes": roots}],
        }
        buffers = {uri: read_limited_bytes(path) for uri, path in self.list_buffer_paths().items()}
        return json.dumps(geometry).encode(), buffers | {"": self.binary_chunk}

    def _resolve_uri(self, uri: str) -> Path:
        name = os.path.normpath(unquote(uri).replace("\\", "/"))
        directory = self.path.parent
        # The text is checked before the file system, because resolving a UNC path contacts its server.
        is_relative = ":" not in name and not PureWindowsPath(name).anchor and ".." not in Path(name).parts
        if not is_relative or not (directory / name).resolve().is_relative_to(directory.resolve()):
            raise InputError(f'{self.path}: it refers to "{uri}", outside its directory. Export it as one .glb file.')
        if not (directory / name).is_file():
            raise InputError(f'{self.path}: it needs "{uri}", which is missing. Copy that file beside it.')
        return directory / name

    def _walk_visible_nodes(self, roots: list[int]) -> Iterator[int]:
        pending = list(roots)
        visited: set[int] = set()
        while pending:
            index = pending.pop()
            if index in visited:
                raise InputError(f"{self.path}: the mesh is broken (node {index} has two parents). Export it again.")
            visited.add(index)
            node = self.tree["nodes"][index]
            if node.get("extensions", {}).get(_VISIBILITY, {}).get("visible", True):
                pending += node.get("children", [])
                yield index

    def _check_node(self, node: Any) -> None:
        if "mesh" not in node:
            return
        mesh = self.tree["meshes"][node["mesh"]]
        if _INSTANCING in node.get("extensions", {}):
            raise self._create_extension_error(_INSTANCING)
        if "skin" in node:
            raise self._create_feature_error("skinning", "Apply the armature, and export it without skinning.")
        if any(node.get("weights", mesh.get("weights", []))):
            raise self._create_feature_error("morph targets with non-zero weights", "Apply the shape keys first.")
        for primitive in mesh["primitives"]:
            for index in primitive["attributes"].get("POSITION"), primitive.get("indices"):
                if index is not None and "sparse" in self.tree["accessors"][index]:
                    raise self._create_feature_error("sparse accessors", "Export it without them.")

    def _create_extension_error(self, extension: str) -> InputError:
        name = _FEATURE_NAMES.get(extension, "that extension")
        return self._create_feature_error(f"the extension {extension}", f"Export it without {name}.")

    def _create_feature_error(self, feature: str, remedy: str) -> InputError:
        return InputError(f"{self.path}: it uses {feature}, which wuglab does not support. {remedy}")


def _strip_primitive(primitive: Any) -> dict[str, Any]:
    """Keep the positions and topology. An extension that the file does not require has an uncompressed fallback."""
    topology = {key: primitive[key] for key in ("indices", "mode") if key in primitive}
    return topology | {"attributes": {"POSITION": primitive["attributes"]["POSITION"]}}
