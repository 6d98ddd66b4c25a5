"""The patterns of `memory/text` match in the same way on every supported Python.

In early releases of 3.11, such as Debian 12's, `re` can end a possessive repeat of a group, `(?:X)*+`, at the position
that its last, failed try had reached. `(?>X)*+` means the same, and works there.
"""

import ast
import subprocess
import sys
from re import _parser as parser

import pytest

SAFE_TO_REPEAT = (parser.LITERAL, parser.NOT_LITERAL, parser.IN, parser.ANY, parser.ATOMIC_GROUP)
# It runs in a new process, because this one has already compiled the patterns.
PRINT_PATTERNS = """
import importlib, pkgutil, re, sys

def compile(pattern, flags=0, real=re.compile):
    if (module := sys._getframe(1).f_globals["__name__"]).startswith("memory."):
        print(ascii((module, pattern, int(flags))))
    return real(pattern, flags)

re.compile = compile
for found in pkgutil.walk_packages(importlib.import_module("memory.text").__path__, "memory.text."):
    importlib.import_module(found.name)
"""


def has_possessive_group(node):
    if isinstance(node, tuple) and node and node[0] is parser.POSSESSIVE_REPEAT:
        _least, _most, repeated = node[1]
        if len(repeated) != 1 or repeated[0][0] not in SAFE_TO_REPEAT:
            return True
    return isinstance(node, tuple | list | parser.SubPattern) and any(map(has_possessive_group, node))


@pytest.mark.parametrize(("pattern", "is_unsafe"), [("x|(a(?:bc)*+)", True), ("(a)?+", True), ("a++(?>bc)*+", False)])
def test_a_possessive_group_is_recognised(pattern, is_unsafe):
    assert has_possessive_group(parser.parse(pattern)) == is_unsafe


def test_no_pattern_has_a_possessive_group_that_is_not_atomic():
    printed = subprocess.run([sys.executable, "-c", PRINT_PATTERNS], capture_output=True, text=True, check=True).stdout
    patterns = list(map(ast.literal_eval, printed.splitlines()))
    assert len(patterns) > 100
    assert [(module, text) for module, text, flags in patterns if has_possessive_group(parser.parse(text, flags))] == []
