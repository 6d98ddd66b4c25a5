"""Cleans up the paths that people type or paste into forms."""

import string

from django.db.models import Q

from memory.ledger.models import Revision, Store
from memory.text.encoding import printable

# These include the spaces and invisible characters that get copied from web pages and chat programs.
_BLANKS = string.whitespace + "\xa0\u2002\u2003\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


def trim_path(store: Store | None, typed: str) -> str:
    """Strip the whitespace around a path or a prefix, unless it is part of the name of a real memory or folder.

    It looks for such names in all versions and branches of the store, or of every store if `store` is None.
    """
    core = typed.strip(_BLANKS)
    if core == typed or not core:
        return core
    leading, _, trailing = typed.partition(core)
    known = Revision.objects.filter(branch__store=store) if store else Revision.objects.all()
    first_name = "".join(core.partition("/")[:2])
    if leading and not known.filter(path__startswith=printable(leading + first_name)).exists():
        leading = ""
    whole = printable(leading + core + trailing)
    if trailing and not known.filter(Q(path=whole) | Q(path__startswith=f"{whole}/")).exists():
        trailing = ""
    return leading + core + trailing
