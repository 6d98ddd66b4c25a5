from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="store",
            name="history_vectors",
            field=models.BooleanField(default=False, help_text="Search keeps the vectors of replaced passages"),
        ),
    ]
