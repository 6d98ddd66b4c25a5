from django.apps import AppConfig


class TasksConfig(AppConfig):
    name = "memory.tasks"

    def ready(self) -> None:
        from memory.merging.proposals.lifecycle import proposal_closed
        from memory.tasks.outcomes.rollout import end_with_proposal
        from memory.tasks.writes.submit import follow_proposal

        proposal_closed.connect(end_with_proposal)
        proposal_closed.connect(follow_proposal)
