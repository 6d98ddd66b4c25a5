"""Another program's reader and writer of the base format, made of json and the stock diff-match-patch."""

import json

from diff_match_patch import diff_match_patch

OPENER = "\n\n<!-- VERSION_HISTORY\n"
library = diff_match_patch()


def split(content):
    text, _, block = content.rpartition(OPENER)
    return text, json.loads(block.rstrip().removesuffix("-->"))


def join(text, block):
    return f"{text}{OPENER}{json.dumps(block, indent=2)}\n-->\n"


def read_at(content, version):
    text, block = split(content)
    for entry in sorted(block["versions"], key=lambda entry: -entry["data_version"]):
        if entry["data_version"] <= version:
            return "deleted" if entry["op"] == "delete" else text
        text, applied = library.patch_apply(library.patch_fromText(entry["reverse_diff"] or ""), text)
        assert all(applied)
    return "not_found"


def write(content, version, text=None):
    """The file after one more version. No text means a delete; no content, a create."""
    old, block = split(content) if content else (None, {"versions": []})
    new = old if text is None else text
    entry = {
        "data_version": version,
        "op": "create" if old is None else "delete" if text is None else "update",
        "reverse_diff": None if old is None else library.patch_toText(library.patch_make(new, old)),
    }
    status = "deleted" if text is None else "active"
    return join(
        new, {**block, "data_version": version, "status": status, "versions": [entry, *block["versions"]][:100]}
    )


def with_history(*texts, start=1000):
    content = None
    for index, text in enumerate(texts):
        content = write(content, start + 1000 * index, text)
    return content
