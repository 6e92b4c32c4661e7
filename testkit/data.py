"""The location of the real dialogue corpora."""

import os
from pathlib import Path

CHECKOUT_DIRECTORY = Path(__file__).resolve().parents[1]
DATA_DIRECTORY = Path(os.environ.get("RGFAST_DATA", CHECKOUT_DIRECTORY.parent / "shared" / "data"))
