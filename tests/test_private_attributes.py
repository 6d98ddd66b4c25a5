"""The source uses no private attribute of a library, since any release of that library may change it."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("memory", "console", "pastview_client")
SOURCES = {
    path.relative_to(ROOT): ast.parse(path.read_text())
    for folder in ("memory", "console", "client/pastview_client")
    for path in (ROOT / folder).rglob("*.py")
}
ALLOWED = {
    "_meta",  # Django documents it
    *("_asdict", "_fields", "_make", "_replace"),  # the documented methods of named tuples
    *("_exit", "__suppress_context__"),  # documented by Python
    "_claim_names",  # a standard claim of OpenID Connect, and not an attribute
    "_negated",  # Django writes it into the migrations that it generates
}


def private(names):
    """Return the names that start with an underscore, apart from Python's special names, such as `__name__`."""
    return {name for name in names if re.fullmatch(r"_+[A-Za-z]\w*", name) and not re.fullmatch("__[a-z]+__", name)}


def defined_in(tree):
    """Yield the names of functions and classes, and those that are assigned to in a class or on `self`."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                yield name


def used_in(tree):
    """Yield attributes, keyword arguments, imports from libraries, and strings that `getattr` or `vars` could take."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                yield name
            case ast.Subscript(slice=ast.Constant(value=str(name))):
                yield name
            case ast.Call(func=ast.Name(id="getattr" | "hasattr" | "setattr"), args=[_, ast.Constant(value=name), *_]):
                yield name
            case ast.Call(func=ast.Attribute(attr="get" | "pop" | "setdefault"), args=[ast.Constant(str(name)), *_]):
                yield name
            case ast.Import(names=names):
                yield from (part for alias in names for part in alias.name.split("."))
            case ast.ImportFrom(module=module, names=names, level=0) if module.split(".")[0] not in PACKAGES:
                yield from [*module.split("."), *(alias.name for alias in names)]


def foreign_names(tree, own=()):
    return private(used_in(tree)) - {*own, *defined_in(tree)} - ALLOWED


def test_every_private_name_is_the_projects_own():
    # The client's modules share a few names that are private to the package.
    of_client = {name for path, tree in SOURCES.items() if path.parts[0] == "client" for name in defined_in(tree)}
    found = {
        str(path): foreign_names(tree, of_client if path.parts[0] == "client" else ()) for path, tree in SOURCES.items()
    }
    assert {path: names for path, names in found.items() if names} == {}


def test_no_class_overrides_a_private_attribute_of_a_library():
    overridden = []
    for path, tree in SOURCES.items():
        module = ".".join(path.with_suffix("").parts).removeprefix("client.")
        for node in (node for node in tree.body if isinstance(node, ast.ClassDef) and node.bases):
            bases = getattr(import_module(module), node.name).__mro__
            inherited = {name for base in bases if base.__module__.split(".")[0] not in PACKAGES for name in vars(base)}
            overridden += [(module, name) for name in private(defined_in(node)) & inherited if not name.endswith("__")]
    assert overridden == []


@pytest.mark.parametrize(
    "code",
    [
        "parser._actions",
        "row._state = None",
        "getattr(view, '_ninja_operation')",
        "vars(model)['__ninja_flatten_map__']",
        "vars(model).get('_cache')",
        "from library._internal import thing",
        "from library import _thing",
        "import library._internal",
        "create(_option=1)",
    ],
)
def test_the_check_finds(code):
    assert len(foreign_names(ast.parse(code))) == 1
