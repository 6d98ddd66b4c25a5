from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="line_id",
            field=models.BigIntegerField(help_text="The one branch that it reaches", null=True),
        ),
    ]
