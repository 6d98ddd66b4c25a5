import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("chain", models.BigIntegerField(help_text="The store's id, or 0 for server events")),
                ("sequence", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("action", models.CharField(max_length=32)),
                ("actor", models.CharField(max_length=32)),
                ("source", models.CharField(max_length=16)),
                ("data_version", models.BigIntegerField(null=True)),
                ("detail_digest", models.CharField(max_length=64)),
                ("hash", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="FailedLogin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "account",
                    models.CharField(db_index=True, help_text="A digest: it may be a mistyped password", max_length=64),
                ),
                ("address", models.TextField(db_index=True)),
                ("at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("store_id", models.BigIntegerField(null=True)),
                ("role", models.CharField(max_length=16)),
            ],
        ),
        migrations.CreateModel(
            name="SetupLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("role", models.CharField(max_length=16)),
                ("store_id", models.BigIntegerField(null=True)),
                ("prefix", models.TextField(default="")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="AuditDetail",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="detail",
                        serialize=False,
                        to="access.auditentry",
                    ),
                ),
                ("salt", models.CharField(max_length=32)),
                ("facts", models.JSONField()),
            ],
        ),
        migrations.AddConstraint(
            model_name="auditentry",
            constraint=models.UniqueConstraint(fields=("chain", "sequence"), name="one_audit_link"),
        ),
        migrations.AddField(
            model_name="grant",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="grants", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(fields=("user", "store_id"), name="one_grant", nulls_distinct=False),
        ),
        migrations.RunSQL(
            """
            CREATE FUNCTION access_refuse_change() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN RAISE EXCEPTION 'The audit log is append-only.'; END $$;
            CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON access_auditentry
                FOR EACH ROW EXECUTE FUNCTION access_refuse_change();
            """,
            "DROP FUNCTION access_refuse_change CASCADE",
        ),
    ]
