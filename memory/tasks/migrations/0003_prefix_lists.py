"""Add the lists of folders to read and to write."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tasks", "0002_branch_names")]

    operations = [
        migrations.AddField("task", "read_prefixes", ArrayField(models.TextField(), db_default=[], default=list)),
        migrations.AddField("task", "write_prefixes", ArrayField(models.TextField(), db_default=[], default=list)),
    ]
