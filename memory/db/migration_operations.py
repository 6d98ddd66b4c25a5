"""Migration operations that change the models but not the database. Migrations import them, so this path is fixed."""

from typing import Any

from django.db.migrations import RenameField, SeparateDatabaseAndState
from django.db.migrations.state import ProjectState
from django.db.models import CompositePrimaryKey


class RenameFieldKeepingColumn(RenameField):
    """Renames a field, also in the model's indexes, constraints and composite key. Its column keeps its name.

    Backups name the columns. Put it in `state_operations`.
    """

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        model = state.models[app_label, self.model_name]
        # Earlier states share these objects, so each is replaced instead of changed.
        field = model.fields[self.old_name] = model.fields[self.old_name].clone()
        field.db_column = f"{self.old_name}_id" if field.is_relation else self.old_name
        if key := model.fields.get("pk"):
            _name, _path, members, options = key.deconstruct()
            model.fields["pk"] = CompositePrimaryKey(*self._renamed(members), **options)
        for option in ("indexes", "constraints"):
            model.options[option] = [self._with_new_name(each) for each in model.options[option]]
        super().state_forwards(app_label, state)

    def _renamed(self, names: Any) -> Any:
        new_names = {self.old_name: self.new_name, f"{self.old_name}_id": f"{self.new_name}_id"}
        return type(names)(new_names.get(name, name) for name in names)

    def _with_new_name(self, index_or_constraint: Any) -> Any:
        _path, expressions, options = index_or_constraint.deconstruct()
        if "fields" in options:
            options["fields"] = self._renamed(options["fields"])
        return type(index_or_constraint)(*expressions, **options)


class RemoveHelpTexts(SeparateDatabaseAndState):
    """Removes `help_text` from all fields of an app. Comments describe them instead, and need no migration to edit."""

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        for model in (model for (app, _), model in state.models.items() if app == app_label):
            for name in [name for name, field in model.fields.items() if field.help_text]:
                model.fields[name] = model.fields[name].clone()
                model.fields[name].help_text = ""
