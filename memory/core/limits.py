"""The limits on sizes, counts and waiting time. Each can be changed with the variable PASTVIEW_MAX_<NAME>."""

import os
from dataclasses import dataclass, fields

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    text_bytes: int = 4 * MIB
    request_bytes: int = 64 * MIB
    changes: int = 10_000
    path_bytes: int = 1024
    path_depth: int = 32
    nesting: int = 64
    query_characters: int = 4000
    message_characters: int = 10_000
    exact_answers: int = 10_000
    failed_logins: int = 10
    pending_logins: int = 20
    waiting_clients: int = 1000
    wait_seconds: int = 20


def _from_environment() -> Limits:
    chosen = {}
    for field in fields(Limits):
        variable = f"PASTVIEW_MAX_{field.name.upper()}"
        if value := os.environ.get(variable):
            if not value.isdecimal() or int(value) == 0:
                raise SystemExit(f"{variable} must be a whole number above zero, not {value!r}.")
            chosen[field.name] = int(value)
    return Limits(**chosen)


LIMITS = _from_environment()
