"""Looking for a secret everywhere, by other means than Pastview's own."""

import base64
import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from django.db import connection


def readings(data):
    yield data
    yield unquote_to_bytes(data)
    yield re.sub(rb"\\u(?!d)([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)).encode(), data)
    for unpack in (zlib.decompress, gzip.decompress, base64.b64decode):
        with suppress(zlib.error, OSError, EOFError, ValueError):
            unpacked = unpack(data)
            yield from (unpacked, unquote_to_bytes(unpacked))


def holds(value, secret):
    data = bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode()
    return any(secret.lower().encode() in reading.lower() for reading in readings(data))


def traces(secret, *folders):
    """The columns and the files that hold it. PostgreSQL undoes its own compression as it reads."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            names = [column.name for column in cursor.description]
            for row in cursor.fetchall():
                found |= {f"{table}.{name}" for name, value in zip(names, row, strict=True) if holds(value, secret)}
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        if holds(path.name, secret) or (path.is_file() and holds(path.read_bytes(), secret)):
            found.add(f"file {path.name}")
    return found
