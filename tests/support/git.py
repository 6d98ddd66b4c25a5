"""A real git repository, and the API of a store that was imported from one."""

import os
import subprocess

from memory.access.roles import Role
from memory.access.tokens import create_token
from tests.support.api import StoreApi
from tests.support.bench import OPERATOR, in_process_http
from tests.support.files import write_file

START = 1_700_000_000


class Repository:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments, author="Ada", second=0):
        identity = {"NAME": author, "EMAIL": "a@example.com", "DATE": f"{START + second} +0800"}
        env = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
        env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(["git", *arguments], cwd=self.root, env=env, check=True, capture_output=True).stdout

    def commit(self, message, files, **options):
        for path, content in files.items():
            (self.root / path).unlink() if content is None else write_file(self.root, path, content)
        self.git("add", "-A")
        self.git("commit", "-m", message, **options)


def api_for(result):
    return StoreApi(in_process_http(), result.store.name, create_token("tester", role=Role.OWNER, by=OPERATOR))
