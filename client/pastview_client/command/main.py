"""The entry point of `pastview-client`."""

import gc
import os
import sys


def main() -> None:
    # An agent waits for each hook, so a hook skips the argument parser, garbage collection and Python's shutdown.
    if sys.argv[1:2] == ["hook"]:
        gc.disable()
        from pastview_client.command.agents.hook import run_hook

        run_hook(sys.argv[2:])
        os._exit(0)
    else:
        from pastview_client.command.arguments import run_command

        run_command()
