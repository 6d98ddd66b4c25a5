from django.apps import AppConfig


class ReleasesConfig(AppConfig):
    name = "memory.releases"

    def ready(self) -> None:
        from memory.releases.canary import watch_canary
        from memory.tasks.rollout import about_to_route

        about_to_route.connect(watch_canary)
