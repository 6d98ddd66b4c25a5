from django.apps import AppConfig


class MergingConfig(AppConfig):
    name = "memory.merging"

    def ready(self) -> None:
        from memory.ledger.write.erase import history_erased
        from memory.merging.proposals.lifecycle import follow_pruning

        history_erased.connect(follow_pruning)
