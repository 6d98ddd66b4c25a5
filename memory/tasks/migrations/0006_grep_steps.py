from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks", "0005_last_event"),
    ]

    operations = [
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
                    ("start", "Start"),
                    ("prompt", "Prompt"),
                    ("tool", "Tool"),
                    ("end", "End"),
                ],
                max_length=16,
            ),
        ),
    ]
