"""Finds the folders of main that machines sync, and the agents that are connected to them."""

import json
from collections import defaultdict
from collections.abc import Collection

from django.apps import apps

from memory.findings.changes import short_hash
from memory.ledger.models import Store


def synced_folders(stores: Collection[Store]) -> dict[int, dict[str, set[str]]]:
    """Return {store id: {prefix: agents}}. The set is empty for a folder that is only synced."""
    # Folder sync lies in a layer above this one.
    machines = apps.get_model("sync", "Machine").objects.filter(branch__in=[store.main_branch_id for store in stores])
    folders: dict[int, dict[str, set[str]]] = {store.id: defaultdict(set) for store in stores}
    for store_id, prefix, agent in machines.values_list("store", "prefix", "agent").distinct():
        folders[store_id][prefix].update(filter(None, [agent]))
    return {store_id: dict(own) for store_id, own in folders.items()}


def folder_digests(stores: Collection[Store]) -> dict[int, str]:
    """Return, by store id, a hash that changes when a folder or its agents do."""
    return {
        store_id: short_hash(json.dumps(folders, sort_keys=True, default=sorted))
        for store_id, folders in synced_folders(stores).items()
    }
