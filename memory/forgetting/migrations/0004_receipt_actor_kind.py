from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("forgetting", "0003_forgotten_texts"),
    ]

    operations = [
        migrations.AddField(
            model_name="forgetreceipt",
            name="actor_kind",
            field=models.CharField(db_default="", default="", max_length=16),
        ),
    ]
