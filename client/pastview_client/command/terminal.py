"""Prints text that comes from a memory, a file's name or another program."""


def printable(line: str) -> str:
    """Escape control characters, so that the line can't send commands to the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
