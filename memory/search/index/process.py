"""The child process that indexes a large backlog. Its argument is the store's name."""

import sys

import django
from django.conf import settings

if __name__ == "__main__":
    # To stay small, the child loads only the apps that it needs.
    own_apps = ["memory.access", "memory.ledger", "memory.search"]
    settings.INSTALLED_APPS = [*own_apps, "django.contrib.auth", "django.contrib.contenttypes"]
    django.setup()
    from memory.ledger.read.views import head_of
    from memory.ledger.stores import get_store
    from memory.search.index.indexer import catch_up

    main = get_store(sys.argv[1]).main
    catch_up(main, head_of(main))
