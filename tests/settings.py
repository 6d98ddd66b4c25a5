"""The real settings, in a throwaway home with its own embedded database."""

import atexit
import os
import shutil
import tempfile

for name in list(os.environ):
    if name.startswith("PASTVIEW_") and not name.startswith("PASTVIEW_TEST_"):
        del os.environ[name]

# Not under pytest's own folder: as root, the database's user could not pass through that.
SCRATCH = tempfile.mkdtemp(prefix="pastview-test-")
os.chmod(SCRATCH, 0o711)
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
os.environ |= {"PASTVIEW_HOME": f"{SCRATCH}/home", "PASTVIEW_EMBEDDER": "none", "PASTVIEW_RERANKER": "none"}

from console.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Django's test client and its live server have no event loop in which a postponed request could wait.
MIDDLEWARE = ["tests.support.postponing.wait_in_thread", *MIDDLEWARE]  # noqa: F405
