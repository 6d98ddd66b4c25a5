from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "memory.search"

    def ready(self) -> None:
        from memory.ledger.pruning import history_pruned
        from memory.search.indexing import drop_erased_passages

        history_pruned.connect(drop_erased_passages)
