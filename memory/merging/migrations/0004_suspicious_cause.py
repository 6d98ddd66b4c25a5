from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("merging", "0003_prefix_lists")]

    operations = [
        migrations.AlterField(
            model_name="proposal",
            name="cause",
            field=models.CharField(
                choices=[
                    ("stale", "Stale"),
                    ("protected", "Protected"),
                    ("suspicious", "Suspicious"),
                    ("branch", "Branch"),
                    ("sync", "Sync"),
                ],
                max_length=16,
            ),
        ),
    ]
