"""Operators learn the commands from `--help`."""

import pytest
from django.core.management import load_command_class

from console.cli import command_names


def lacking_help(parser):
    """Yield the command and its subcommands if they have no description, and their arguments that have no help."""
    if not parser.description:
        yield parser.prog
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subcommand in action.choices.values():
                yield from lacking_help(subcommand)
        elif not action.help:
            yield f"{parser.prog} {action.dest}"


@pytest.mark.parametrize("name", command_names())
def test_every_command_and_argument_has_help(name):
    assert list(lacking_help(load_command_class("console", name).create_parser("pastview", name))) == []
