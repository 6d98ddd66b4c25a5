"""The entry point of `pastview-client`."""

import sys


def main() -> None:
    # An agent waits for each hook, so a hook does not even load the argument parser.
    if sys.argv[1:2] == ["hook"]:
        from pastview_client.command.agents.hook import run_hook

        run_hook(sys.argv[2:])
    else:
        from pastview_client.command.arguments import run_command

        run_command()
