"""Texts that end with a block of fields."""

import json


def with_fields(body, indent=2, **fields):
    return f"{body}\n<!-- MEMORY_FIELDS\n{json.dumps(fields, indent=indent, ensure_ascii=False)}\n-->\n"


def with_raw_fields(text, fields):
    """Add a block with exactly this text, which need not be valid JSON."""
    return f"{text}\n\n<!-- MEMORY_FIELDS\n{fields}\n-->"
