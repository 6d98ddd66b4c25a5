from django.apps import AppConfig


class MergingConfig(AppConfig):
    name = "memory.merging"

    def ready(self) -> None:
        from memory.ledger.erasing import history_erased
        from memory.merging.proposals import follow_pruning

        history_erased.connect(follow_pruning)
