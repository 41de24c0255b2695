from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture
def real_formats():
    """Other tools' real output, which is not ours to distribute."""
    folder = ROOT.parent / "shared" / "formats"
    if not folder.is_dir():
        pytest.skip("the folder of real sample files is absent")
    return folder
