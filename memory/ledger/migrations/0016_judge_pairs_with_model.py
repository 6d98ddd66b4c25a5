from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0015_review_suspicious_writes"),
    ]

    operations = [
        migrations.AddField(
            model_name="store",
            name="judge_pairs_with_model",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
