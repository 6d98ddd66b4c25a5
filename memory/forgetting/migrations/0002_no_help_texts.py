from django.db import migrations

from memory.db.migration_operations import RemoveHelpTexts


class Migration(migrations.Migration):
    dependencies = [("forgetting", "0001_initial")]

    operations = [RemoveHelpTexts()]
