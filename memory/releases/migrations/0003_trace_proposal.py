import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("releases", "0002_followed_traces")]

    operations = [
        migrations.AddField(
            model_name="storedtrace",
            name="proposal",
            field=models.ForeignKey(
                db_default=None,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="merging.proposal",
            ),
        ),
    ]
