"""Writes api.md from the docstrings of the public modules: python docs/api_reference.py"""

import ast
import copy
import inspect
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import zip_longest
from pathlib import Path
from pkgutil import resolve_name

PAGE_PATH = Path(__file__).with_name("api.md")
MODULE_NAMES = ("wuglab.api", "wuglab.subjects")
# Types that the public functions return, but that a program has no need to import.
RESULT_TYPE_PATHS = (
    "wuglab.engine.validation.design_summary:DesignSummary",
    "wuglab.engine.validation.design_summary:DesignRow",
    "wuglab.api.runs:SubjectStatus",
)
INTRODUCTION = """# Python API

This page is generated from the docstrings by `python docs/api_reference.py`. [Notebooks](notebooks.md) introduces
`wuglab.api`, and [Subjects](subjects.md#your-own) introduces `wuglab.subjects`.
"""
MAX_SIGNATURE_LENGTH = 110


@cache
def parse_module(module_name: str) -> ast.Module:
    """Parse a module's source, which keeps attribute docstrings and leaves lazily imported annotations unevaluated."""
    return ast.parse(inspect.getsource(import_module(module_name)))


def find_definition(value: object) -> ast.FunctionDef | ast.ClassDef | None:
    """Return the syntax tree of a function or class, or None for another value, such as a type alias."""
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return None
    nodes = [node for node in parse_module(value.__module__).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    definition = copy.deepcopy(next(node for node in nodes if node.name == value.__name__))
    if isinstance(definition, ast.FunctionDef):
        arguments = definition.args
        for default in [*arguments.defaults, *arguments.kw_defaults]:
            if isinstance(default, ast.Name):  # show a constant's value, not its name
                default.id = repr(getattr(import_module(value.__module__), default.id))
    return definition


def format_signature(function: ast.FunctionDef, name: str) -> str:
    arguments = copy.deepcopy(function.args)
    arguments.args = [argument for argument in arguments.args if argument.arg not in ("self", "cls")]
    returns = f" -> {ast.unparse(function.returns)}" if function.returns and function.name != "__init__" else ""
    return f"{name}({ast.unparse(arguments).replace('=', ' = ')}){returns}"


def wrap_signature(signature: str) -> str:
    """Put each parameter of a long `signature` on its own line."""
    if len(signature) <= MAX_SIGNATURE_LENGTH:
        return signature
    signature = re.sub(r", (?=\*|\w+: )", ",\n    ", signature.replace("(", "(\n    ", 1))
    return signature.replace(") -> ", ",\n) -> ")


def format_docstring(node: ast.FunctionDef | ast.ClassDef) -> str:
    """Return the docstring as Markdown, with the entries of `Args:` and `Raises:` as list items."""
    text = re.sub(r"\n {8}", " ", ast.get_docstring(node) or "")
    text = re.sub(r"(?m)^(\w+):$", r"**\1**\n", text)
    return re.sub(r"(?m)^ {4}(\*{0,2}\w+): ", r"- `\1`: ", text).replace("\n    ", "\n")


def list_members(class_node: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Yield the declaration and description of each public attribute and method."""
    for node, next_node in zip_longest(class_node.body, class_node.body[1:]):
        match node:
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]) if name[0] != "_":
                declaration = f"{name}: {ast.unparse(node.annotation)}" if isinstance(node, ast.AnnAssign) else name
                if isinstance(node.value, ast.Constant):
                    declaration += f" = {node.value.value!r}"
                match next_node:
                    case ast.Expr(value=ast.Constant(value=str(description))):
                        yield declaration, description
                    case _:
                        yield declaration, ""
            case ast.FunctionDef(name="__init__"):
                yield format_signature(node, class_node.name), format_docstring(node)
            case ast.FunctionDef(name=name) if name[0] != "_":
                is_property = any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list)
                signature = format_signature(node, name)
                yield signature.replace("() ->", ":") if is_property else signature, format_docstring(node)


def format_member(declaration: str, description: str) -> str:
    """Return a list item, with the list items of `description` nested in it."""
    text = " ".join(re.sub(r"(?m)^\*\*\w+\*\*$", "", description).split()).replace(" - `", "\n  - `")
    return f"- `{declaration}`: {text}" if text else f"- `{declaration}`"


def format_definition(node: ast.FunctionDef | ast.ClassDef) -> str:
    paragraphs = [f"### {node.name}"]
    if isinstance(node, ast.FunctionDef):
        paragraphs += [f"```text\n{wrap_signature(format_signature(node, node.name))}\n```", format_docstring(node)]
    else:
        bases = ", ".join(f"`{ast.unparse(base)}`" for base in node.bases)
        members = [format_member(declaration, description) for declaration, description in list_members(node)]
        paragraphs += [f"A subclass of {bases}." if bases else "", format_docstring(node), "\n".join(members)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def build_page() -> str:
    """Return the text of api.md: for each module, its functions and then its classes."""
    sections = [INTRODUCTION]
    for module in map(import_module, MODULE_NAMES):
        definitions = list(filter(None, (find_definition(getattr(module, name)) for name in module.__all__)))
        definitions.sort(key=lambda node: (isinstance(node, ast.ClassDef), node.name))
        sections += [f"## {module.__name__}\n", *map(format_definition, definitions)]
    result_types = filter(None, (find_definition(resolve_name(path)) for path in RESULT_TYPE_PATHS))
    return "\n".join([*sections, "## Other result types\n", *map(format_definition, result_types)])


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page(), encoding="utf-8")
