from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "memory.search"

    def ready(self) -> None:
        from memory.ledger.stores import encodings_changed
        from memory.ledger.write.erase import history_erased
        from memory.search.index.erase import follow_pruning
        from memory.search.index.indexer import reread_texts

        history_erased.connect(follow_pruning)
        encodings_changed.connect(reread_texts)
