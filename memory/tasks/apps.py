from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "memory.tasks"

    def ready(self) -> None:
        from memory.ledger.pruning import also_spared
        from memory.merging.proposals import proposal_closed
        from memory.tasks.lifecycle import needed_by_a_task
        from memory.tasks.rollout import end_with_proposal
        from memory.tasks.writing import follow_proposal

        also_spared.append(needed_by_a_task)
        proposal_closed.connect(end_with_proposal)
        proposal_closed.connect(follow_proposal)
