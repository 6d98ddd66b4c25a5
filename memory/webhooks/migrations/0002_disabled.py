from django.db import migrations, models

from memory.db.migration_operations import RemoveHelpTexts


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="webhook",
            name="disabled",
            field=models.BooleanField(db_default=False, default=False),
        ),
        RemoveHelpTexts(),
    ]
