"""The child process that indexes a large backlog. Its arguments are `catch-up` or `upgrade`, and the stores' ids."""

import sys

import django
from django.conf import settings

if __name__ == "__main__":
    # To stay small, the child loads only the apps that it needs.
    own_apps = ["memory.access", "memory.ledger", "memory.search"]
    settings.INSTALLED_APPS = [*own_apps, "django.contrib.auth", "django.contrib.contenttypes"]
    django.setup()
    from memory.jobs.each import in_each
    from memory.ledger.read.views import head_of
    from memory.ledger.stores import stores_by_ids
    from memory.search.index.indexer import catch_up

    stores = stores_by_ids(list(map(int, sys.argv[2:])))
    if sys.argv[1] == "upgrade":
        from memory.search.index.upgrade import upgrade

        in_each(stores, upgrade)
    else:
        in_each(stores, lambda store: catch_up(store.main, head_of(store.main)))
