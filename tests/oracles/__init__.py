"""One mpmath oracle for each family, found by being in this package."""

import pkgutil
from importlib import import_module

from tests.oracles.base import ORACLES as ORACLES

for module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
