"""What the server runs for a large word backlog: `pastview index`, with only the apps that it needs in memory."""

import os
import sys

import django
from django.conf import settings

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    settings.INSTALLED_APPS = [
        "memory.access",
        "memory.ledger",
        "memory.search",
        "django.contrib.auth",
        "django.contrib.contenttypes",
    ]
    django.setup()
    from memory.ledger.read.views import head_of
    from memory.ledger.stores import get_store
    from memory.search.index.indexer import catch_up

    store = get_store(sys.argv[1])
    catch_up(store.main, head_of(store.main))
