"""Programs that some tests need, and that a developer may lack."""

import os
import shutil

import pytest


def program(*names):
    """The path of the first that is installed. Without one the test is skipped, but not in CI."""
    for path in filter(None, map(shutil.which, names)):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{names[0]} is not installed")
