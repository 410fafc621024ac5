import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
REFERENCE = os.environ.get("DFREE_REFERENCE") and Path(os.environ["DFREE_REFERENCE"]).resolve()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def reference():
    """The folder of outside ground truth."""
    if not REFERENCE:
        pytest.skip("DFREE_REFERENCE is not set")
    return REFERENCE
