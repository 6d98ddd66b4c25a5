from django.apps import AppConfig


class MergingConfig(AppConfig):
    name = "memory.merging"

    def ready(self) -> None:
        from memory.ledger.pruning import history_pruned
        from memory.merging.proposals import follow_pruning

        history_pruned.connect(follow_pruning)
