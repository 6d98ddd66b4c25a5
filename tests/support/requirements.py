import os

import pytest


def cannot_run(reason):
    """Skip a test that lacks a program or a model. In CI, which must have them all, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
