from django.apps import AppConfig


class FindingsConfig(AppConfig):
    name = "memory.findings"

    def ready(self) -> None:
        from memory.findings.runner.follower import check_again
        from memory.ledger.stores import encodings_changed

        encodings_changed.connect(check_again)
