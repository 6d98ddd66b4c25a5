from argparse import ArgumentParser, Namespace

from console.management.base import PastviewCommand, add_subcommands, say, show_table
from console.management.folders import add_folder_flags, describe_folders
from memory.access.folders import Folders
from memory.access.roles import Role
from memory.access.tokens import create_token, expiry_after, list_tokens, revoke_token
from memory.ledger.ref_lookup import branch_id_for_token, branch_names
from memory.ledger.stores import get_store, store_names
from memory.stores.token_folders import folder_for_token, listed_folders


class Command(PastviewCommand):
    help = "Create, list and revoke API tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subcommand = add_subcommands(parser)
        create = subcommand("create", "print a new token, which is shown only this once")
        create.add_argument("name", metavar="NAME", help="shown as the actor of its changes")
        create.add_argument("--role", required=True, choices=[role.value for role in Role], help="what it may do")
        create.add_argument("--store", metavar="NAME", help="restrict it to this store (default: all)")
        create.add_argument("--prefix", default="", metavar="FOLDER", help="let it read and write only this folder")
        add_folder_flags(create)
        create.add_argument("--branch", metavar="NAME", help="restrict it to this branch of the store")
        create.add_argument("--days", type=int, metavar="N", help="let it expire after N days (default: never)")
        subcommand("list", "list the tokens that are not revoked")
        revoke = subcommand("revoke", "make a token stop working")
        revoke.add_argument("id", type=int, metavar="ID", help="the id that `token list` shows")

    def create(self, options: Namespace) -> None:
        store_id = None if options.store is None else get_store(options.store).id
        secret = create_token(
            options.name,
            role=Role(options.role),
            by=self.caller,
            store_id=store_id,
            branch_id=branch_id_for_token(store_id, options.branch),
            prefix=folder_for_token(store_id, options.prefix, by=self.caller),
            **listed_folders(store_id, options.read_prefixes, options.write_prefixes, by=self.caller),
            expires_at=expiry_after(options.days),
        )
        say(secret)

    def list(self, options: Namespace) -> None:
        names = store_names() | {None: "all stores"}
        tokens = list(list_tokens(by=self.caller))
        branches = branch_names(tokens)
        rows = []
        for token in tokens:
            folders = describe_folders(Folders.stored(token, token.prefix))
            reach = names.get(token.store_id, "(removed)"), branches.get(token.branch_id, ""), folders
            times = (f"{at:%Y-%m-%d %H:%M} UTC" if at else "never" for at in (token.expires_at, token.last_used_at))
            role = f"as {token.user.username}" if token.user else token.role
            rows.append([token.id, token.name, role, *reach, *times])
        show_table(["Id", "Name", "Role", "Store", "Branch", "Prefix", "Expires", "Last used"], rows)

    def revoke(self, options: Namespace) -> None:
        revoke_token(options.id, by=self.caller)
        say(f"Token {options.id} is revoked.")
