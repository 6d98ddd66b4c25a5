from django.apps import AppConfig


class ReleasesConfig(AppConfig):
    name = "memory.releases"

    def ready(self) -> None:
        from memory.merging.proposals.lifecycle import proposal_closed
        from memory.releases.deploy.canary import watch_canary
        from memory.releases.trace_reviews import follow_proposal
        from memory.tasks.outcomes.rollout import about_to_route

        about_to_route.connect(watch_canary)
        proposal_closed.connect(follow_proposal)
