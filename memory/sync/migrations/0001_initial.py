import django.contrib.postgres.fields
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
            name="Machine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64)),
                ("name", models.TextField()),
                ("agent", models.TextField()),
                ("prefix", models.TextField()),
                ("read_prefixes", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("actor", models.TextField()),
                ("actor_reference", models.CharField(max_length=32)),
                ("data_version", models.BigIntegerField()),
                (
                    "proposals",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                ("last_seen_at", models.DateTimeField()),
                (
                    "branch",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.branch"),
                ),
                ("store", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.store")),
                ("token", models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="access.token")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("branch", "key"), name="one_row_a_machine")],
            },
        ),
    ]
