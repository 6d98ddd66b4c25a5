from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "memory.tasks"

    def ready(self) -> None:
        from memory.ledger.pruning import also_spared
        from memory.tasks.lifecycle import needed_by_a_task

        also_spared.append(needed_by_a_task)
