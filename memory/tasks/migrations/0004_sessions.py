"""Add what a task needs to record an agent's session."""

from django.db import migrations, models
from django.utils import timezone

_KINDS = ("read", "search", "list", "history", "diff", "report", "write", "merge", "start", "prompt", "tool", "end")


class Migration(migrations.Migration):
    dependencies = [("tasks", "0003_prefix_lists")]

    operations = [
        migrations.AddField("task", "agent", models.TextField(db_default="", default="")),
        migrations.AddField("task", "machine", models.TextField(db_default="", default="")),
        migrations.AddField("task", "session_digest", models.CharField(db_default="", default="", max_length=64)),
        migrations.AddField("taskstep", "event_digest", models.CharField(db_default="", default="", max_length=64)),
        migrations.AddField(
            "taskstep",
            "erasure",
            models.CharField(
                choices=[("", "Kept"), ("pruned", "Pruned"), ("forgotten", "Forgotten")],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
        migrations.AlterField("taskstep", "at", models.DateTimeField(default=timezone.now)),
        migrations.AlterField(
            "taskstep", "kind", models.CharField(choices=[(kind, kind.title()) for kind in _KINDS], max_length=16)
        ),
        migrations.AddConstraint(
            "task",
            models.UniqueConstraint(
                condition=~models.Q(session_digest=""), fields=("store", "session_digest"), name="one_task_a_session"
            ),
        ),
        migrations.AddConstraint(
            "taskstep",
            models.UniqueConstraint(
                condition=~models.Q(event_digest=""), fields=("task", "event_digest"), name="one_step_an_event"
            ),
        ),
    ]
