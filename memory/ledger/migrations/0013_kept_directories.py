from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0012_branch_names")]

    operations = [
        migrations.AddField(
            model_name="store", name="root_is_kept", field=models.BooleanField(db_default=False, default=False)
        ),
    ]
