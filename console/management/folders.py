"""The flags that restrict a token or a role to folders, and how the commands list those folders."""

from argparse import ArgumentParser

from memory.access.folders import WHOLE_STORE, Folders


def add_folder_flags(parser: ArgumentParser) -> None:
    for flag, name, explanation in (
        ("--read-prefix", "read_prefixes", "a folder that it may read, or / for the whole store; may be repeated"),
        ("--write-prefix", "write_prefixes", "a folder that it may write and read; may be repeated"),
    ):
        parser.add_argument(flag, dest=name, action="append", metavar="FOLDER", help=explanation)


def describe_folders(folders: Folders) -> str:
    if not folders.has_lists:
        return folders.prefix
    return f"reads {str(folders.visibility) or WHOLE_STORE}; writes {str(folders.writable) or 'nothing'}"
