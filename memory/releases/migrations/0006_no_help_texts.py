from django.db import migrations

from memory.db.migration_operations import RemoveHelpTexts


class Migration(migrations.Migration):
    dependencies = [("releases", "0005_model_answers")]

    operations = [RemoveHelpTexts()]
