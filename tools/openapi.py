"""Writes docs/openapi.json from the code."""

import json
import os
from pathlib import Path

import django

FILE = Path(__file__).parents[1] / "docs/openapi.json"


def document():
    from console.api.root import api

    return json.dumps(api.get_openapi_schema(path_prefix="/api/v1/"), indent=1) + "\n"


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    FILE.write_text(document())
