"""Add the lists of folders to read and to write."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("access", "0003_branch_names")]

    operations = [
        migrations.AddField("grant", "read_prefixes", ArrayField(models.TextField(), db_default=[], default=list)),
        migrations.AddField("grant", "write_prefixes", ArrayField(models.TextField(), db_default=[], default=list)),
        migrations.AddField("token", "read_prefixes", ArrayField(models.TextField(), db_default=[], default=list)),
        migrations.AddField("token", "write_prefixes", ArrayField(models.TextField(), db_default=[], default=list)),
    ]
