from django.apps import AppConfig


class MergingConfig(AppConfig):
    name = "memory.merging"

    def ready(self) -> None:
        from memory.ledger.authors import proposed_texts_wanted
        from memory.merging.proposals.lifecycle import find_proposed_texts

        proposed_texts_wanted.connect(find_proposed_texts)
