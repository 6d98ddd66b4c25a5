from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "memory.search"

    def ready(self) -> None:
        from memory.ledger.stores import encodings_changed
        from memory.search.index.indexer import reread_texts

        encodings_changed.connect(reread_texts)
