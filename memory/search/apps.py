from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "memory.search"

    def ready(self) -> None:
        from memory.ledger.pruning import history_pruned
        from memory.search.erasing import follow_pruning

        history_pruned.connect(follow_pruning)
