"""Searches every column and file for a secret, without using Pastview's own code for finding phrases."""

import base64
import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from django.db import connection


def readings(data):
    """Yield the bytes as they are, and with each escape, compression or encoding undone."""
    yield data
    yield unquote_to_bytes(data)
    yield re.sub(rb"\\u(?!d)([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)).encode(), data)
    for unpack in (zlib.decompress, gzip.decompress, base64.b64decode):
        with suppress(zlib.error, OSError, EOFError, ValueError):
            unpacked = unpack(data)
            yield from (unpacked, unquote_to_bytes(unpacked))


def as_bytes(value):
    return bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode()


def holds(value, secret):
    return any(secret.lower().encode() in reading.lower() for reading in readings(as_bytes(value)))


def stored_values(*folders):
    """Yields every value of every column, and every file's name and bytes, each with the name of its place."""
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            names = [f"{table}.{column.name}" for column in cursor.description]
            for row in cursor.fetchall():
                yield from zip(names, row, strict=True)
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        yield f"file {path.name}", path.name
        if path.is_file():
            yield f"file {path.name}", path.read_bytes()


def everything_stored(*folders):
    values = {as_bytes(value) for _, value in stored_values(*folders)}
    return b"\n".join(reading for value in values for reading in readings(value)).decode(errors="replace")


def traces(secret, *folders):
    """Return the columns and the files that contain the secret. PostgreSQL undoes its own compression as it reads."""
    return {place for place, value in stored_values(*folders) if holds(value, secret)}
