import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0005_personal_tokens"),
        ("ledger", "0013_kept_directories"),
    ]

    operations = [
        migrations.CreateModel(
            name="McpSession",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("readings", models.JSONField(default=list)),
                ("last_used_at", models.DateTimeField()),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
                ("token", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="access.token")),
            ],
        ),
    ]
