"""Where gcnlab keeps what it can make or fetch again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """`GCNLAB_CACHE`, or the platform's cache folder for this user."""
    chosen = os.environ.get("GCNLAB_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("gcnlab")
