import sys
from argparse import ArgumentParser, Namespace
from getpass import getpass

from django.conf import settings

from console.management.base import PastviewCommand, add_subcommands, say, show_table
from console.management.folders import add_folder_flags, describe_folders
from memory.access import identities, users
from memory.access.folders import Folders
from memory.access.models import Grant
from memory.access.roles import Role
from memory.core.errors import InvalidInput
from memory.ledger.stores import get_store, store_names
from memory.stores.token_folders import listed_folders

_ROLES = [role.value for role in Role]


class Command(PastviewCommand):
    help = "Manage the console's users, and reset a forgotten password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subcommand = add_subcommands(parser)
        subcommand("list", "list the users and their roles")
        create = subcommand("create", "add a user; the password is asked for, or read from standard input")
        password = subcommand("password", "set a new password, and end all of the user's logins")
        role = subcommand("role", "give a role, or take it away")
        delete = subcommand("delete", "remove a user; the history and the audit log keep the name")
        link = subcommand("link", "have a user log in with single sign-on, in place of a password")
        unlink = subcommand("unlink", "end a user's single sign-on, and remove the roles that came from their groups")
        for action in (create, password, role, delete, link, unlink):
            action.add_argument("name", metavar="NAME", help="the username")
        link.add_argument("subject", metavar="SUBJECT", help="the person's `sub` claim at the identity provider")
        create.add_argument("--role", choices=_ROLES, help="the user's role in every store (default: none)")
        role.add_argument("role", choices=[*_ROLES, "none"], help="what the user may do")
        role.add_argument("--store", metavar="NAME", help="set the role in this store (default: in all stores)")
        add_folder_flags(create)
        add_folder_flags(role)

    def list(self, options: Namespace) -> None:
        names = store_names() | {None: "all stores"}
        rows = [
            [
                user.username,
                ", ".join(_describe(grant, names[grant.store_id]) for grant in user.grants.all()),
                user.identity.subject if hasattr(user, "identity") else "",
            ]
            for user in users.list_users(by=self.caller)
        ]
        headings = ["Name", "Roles", *(["Single sign-on"] if any(row[-1] for row in rows) else [])]
        show_table(headings, [row[: len(headings)] for row in rows])

    def create(self, options: Namespace) -> None:
        role = options.role and Role(options.role)
        folders = listed_folders(None, options.read_prefixes, options.write_prefixes, by=self.caller)
        user = users.create_user(options.name, _new_password(), by=self.caller, role=role, **folders)
        say(f"{user.username} can log in now.")
        if not role:
            say("They see nothing until you give them a role: pastview user role NAME ROLE")

    def password(self, options: Namespace) -> None:
        user = users.find_user(options.name)
        users.reset_password(user.username, _new_password(), by=self.caller)
        say(f"The password of {user.username} is changed.")

    def role(self, options: Namespace) -> None:
        role = None if options.role == "none" else Role(options.role)
        store_id = None if options.store is None else get_store(options.store).id
        folders = listed_folders(store_id, options.read_prefixes, options.write_prefixes, by=self.caller)
        grant = users.set_role(options.name, role, by=self.caller, store_id=store_id, **folders)
        say(f"The role of {options.name} in {options.store or 'all stores'} is {options.role}.")
        if grant and (restriction := describe_folders(Folders.stored(grant))):
            say(f"It {restriction}.")

    def delete(self, options: Namespace) -> None:
        users.delete_user(options.name, by=self.caller)
        say(f"{options.name} is deleted.")

    def link(self, options: Namespace) -> None:
        if (config := settings.SSO) is None:
            raise InvalidInput("Single sign-on is not set up. Give this command the server's PASTVIEW_OIDC variables.")
        identities.link_user(options.name, config.issuer, options.subject, token_days=config.token_days, by=self.caller)
        say(f"{options.name} logs in through {config.issuer}, and has no password.")

    def unlink(self, options: Namespace) -> None:
        identities.unlink_user(options.name, by=self.caller)
        say(f"{options.name} is unlinked. To let them log in, set a password: pastview user password NAME")


def _describe(grant: Grant, store: str) -> str:
    note = "from groups" if grant.from_groups else describe_folders(Folders.stored(grant))
    return f"{grant.role} in {store}" + (f" ({note})" if note else "")


def _new_password() -> str:
    """Read a password from the terminal or standard input, because other users could see a command's argument."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass("New password: ")
    if getpass("Once more: ") != password:
        raise InvalidInput("The two passwords differ.")
    return password
