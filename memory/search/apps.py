from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "memory.search"

    def ready(self) -> None:
        from memory.ledger.erasing import history_erased
        from memory.search.erasing import follow_pruning

        history_erased.connect(follow_pruning)
