import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from console.management.base import PastviewCommand, command_caller, say, show_table
from memory.access import users
from memory.access.roles import Role
from memory.core.errors import InvalidInput
from memory.ledger.stores import get_store, store_names

_ROLES = [role.value for role in Role]


class Command(PastviewCommand):
    help = "Manage the console's users, and reset a forgotten password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the users and their roles")
        create = actions.add_parser("create", help="add a user; the password is asked for, or read from standard input")
        password = actions.add_parser("password", help="set a new password, read the same way, and end all logins")
        role = actions.add_parser("role", help="give a role, or take it away")
        delete = actions.add_parser("delete", help="remove a user; the history and the audit log keep the name")
        for action in (create, password, role, delete):
            action.add_argument("name", metavar="NAME", help="the username")
        create.add_argument("--role", choices=_ROLES, help="its role in every store (default: none)")
        role.add_argument("role", choices=[*_ROLES, "none"], help="what the user may do")
        role.add_argument("--store", metavar="NAME", help="in this store (default: in all)")

    def handle(self, *args: Any, **options: Any) -> None:
        getattr(self, options["action"])(options)

    def list(self, options: dict[str, Any]) -> None:
        names = store_names() | {None: "all stores"}
        rows = [
            [user.username, ", ".join(f"{grant.role} in {names[grant.store_id]}" for grant in user.grants.all())]
            for user in users.list_users(by=command_caller())
        ]
        show_table(["Name", "Roles"], rows)

    def create(self, options: dict[str, Any]) -> None:
        role = options["role"] and Role(options["role"])
        user = users.create_user(options["name"], _new_password(), by=command_caller(), role=role)
        say(f"{user.username} can log in now.")
        if not role:
            say("They see nothing until you give them a role: pastview user role NAME ROLE")

    def password(self, options: dict[str, Any]) -> None:
        user = users.find_user(options["name"])
        users.reset_password(user.username, _new_password(), by=command_caller())
        say(f"The password of {user.username} is changed.")

    def role(self, options: dict[str, Any]) -> None:
        role = None if options["role"] == "none" else Role(options["role"])
        store_id = None if options["store"] is None else get_store(options["store"]).id
        users.set_role(options["name"], role, by=command_caller(), store_id=store_id)
        say(f"The role of {options['name']} in {options['store'] or 'all stores'} is {options['role']}.")

    def delete(self, options: dict[str, Any]) -> None:
        users.delete_user(options["name"], by=command_caller())
        say(f"{options['name']} is deleted.")


def _new_password() -> str:
    """Never an argument, which other users of the machine could see."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass("New password: ")
    if getpass("Once more: ") != password:
        raise InvalidInput("The two passwords differ.")
    return password
