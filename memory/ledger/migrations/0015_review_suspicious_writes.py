from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ledger", "0014_findings")]

    operations = [
        migrations.AddField(
            model_name="store",
            name="review_suspicious_writes",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
