"""The inputs that restrict a token or a role to folders."""

from types import SimpleNamespace

from django.utils.translation import gettext_lazy as _

from console.web.forms.base import Form
from console.web.forms.fields import LinesField
from memory.access.roles import Caller
from memory.stores.token_folders import FolderLists, listed_folders


class FoldersForm(Form):
    """A form with the two lists of folders, which only admin/partials/folder_form.html renders."""

    template_name = "forms/without_folders.html"

    read_prefixes = LinesField(_("Folders to read"), {"rows": 2, "placeholder": "shared"})
    write_prefixes = LinesField(_("Folders to write"), {"rows": 2, "placeholder": "users/ada"})


def typed_folders(store_id: int | None, data: SimpleNamespace, by: Caller) -> FolderLists:
    """Return the lists of a `FoldersForm` as keyword arguments. An empty one counts as not given."""
    return listed_folders(store_id, data.read_prefixes or None, data.write_prefixes or None, by=by)
