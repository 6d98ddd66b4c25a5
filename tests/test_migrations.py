from django.apps import apps
from django.core.management import call_command
from django.db import connection


def test_the_migrations_describe_the_models(transactional_db, capsys):
    call_command("makemigrations", "--check", "--dry-run")
    assert "No changes detected" in capsys.readouterr().out


def test_every_model_has_the_columns_of_its_table(transactional_db):
    """Renames in Python alone must keep `db_table` and `db_column`."""
    with connection.cursor() as cursor:
        for model in apps.get_models():
            table = connection.introspection.get_table_description(cursor, model._meta.db_table)
            assert {column.name for column in table} == {field.column for field in model._meta.concrete_fields}, model
