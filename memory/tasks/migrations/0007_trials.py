from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0006_grep_steps"),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="trial_state",
            field=models.CharField(
                choices=[("", "None"), ("running", "Running"), ("ended", "Ended")],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="taskstep",
            name="kind",
            field=models.CharField(
                choices=[
                    ("read", "Read"),
                    ("search", "Search"),
                    ("grep", "Grep"),
                    ("list", "List"),
                    ("history", "History"),
                    ("diff", "Diff"),
                    ("report", "Report"),
                    ("write", "Write"),
                    ("merge", "Merge"),
                    ("mixture", "Mixture"),
                    ("start", "Start"),
                    ("prompt", "Prompt"),
                    ("tool", "Tool"),
                    ("end", "End"),
                ],
                max_length=16,
            ),
        ),
    ]
