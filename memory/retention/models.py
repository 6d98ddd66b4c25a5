from django.db import models

from memory.ledger.models import Store
from memory.operations.prune import Retention, Thinning
from memory.tasks.expiry import TaskRetention


def rules_keep_everything(history: Retention, tasks: TaskRetention) -> bool:
    return history == Retention() and tasks == TaskRetention()


class RetentionPolicy(models.Model):
    """A store's saved rules, and when they are applied. A store without a row keeps everything."""

    store = models.OneToOneField(Store, models.CASCADE, primary_key=True)
    history_days = models.IntegerField(null=True)  # This field and the next two are the `Retention`
    history_versions = models.IntegerField(null=True)
    history_thinning = models.CharField(max_length=8, choices=[(period.value,) * 2 for period in Thinning], default="")
    task_days = models.IntegerField(null=True)  # This field and the next are the `TaskRetention`
    evidence_days = models.IntegerField(null=True)
    saved_at = models.DateTimeField(null=True)
    next_run_at = models.DateTimeField(null=True)
    last_run_at = models.DateTimeField(null=True)  # When the last complete run ended
    failing = models.BooleanField(default=False)  # The last run ended with an error

    @property
    def history(self) -> Retention:
        thinning = Thinning(self.history_thinning) if self.history_thinning else None
        return Retention(self.history_days, self.history_versions, thinning)

    @property
    def tasks(self) -> TaskRetention:
        return TaskRetention(self.task_days, self.evidence_days)

    @property
    def keeps_everything(self) -> bool:
        return rules_keep_everything(self.history, self.tasks)
