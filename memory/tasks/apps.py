from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "memory.tasks"

    def ready(self) -> None:
        from memory.merging.proposals.lifecycle import proposal_closed
        from memory.operations.prune import also_spared
        from memory.tasks.lifecycle import needed_by_a_task
        from memory.tasks.rollout import end_with_proposal
        from memory.tasks.writes import follow_proposal

        also_spared.append(needed_by_a_task)
        proposal_closed.connect(end_with_proposal)
        proposal_closed.connect(follow_proposal)
