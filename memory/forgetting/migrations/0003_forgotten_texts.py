from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("forgetting", "0002_no_help_texts"), ("merging", "0002_branch_names")]

    operations = [
        migrations.CreateModel(
            "ForgottenText",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("spans", models.JSONField(default=list)),
                ("receipt", models.ForeignKey("forgetting.forgetreceipt", models.CASCADE)),
                ("revision", models.ForeignKey("ledger.revision", models.CASCADE, "+", null=True)),
                ("change", models.ForeignKey("merging.proposedchange", models.CASCADE, "+", null=True)),
            ],
        ),
    ]
