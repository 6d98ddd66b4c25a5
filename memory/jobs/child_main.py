"""Runs the module that its first argument names, as `python -m` does, and exits as soon as the parent process has."""

import os
import runpy
import signal
import sys
import threading


def _exit_with_parent() -> None:
    # Standard input is a pipe to which the parent never writes. The kernel closes it even if the parent is killed.
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    # Ctrl-C in the server's terminal reaches this process too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
