"""A folder for PyTensor's compiled code, on a machine whose home folder is read-only or missing.

PyTensor cannot compile without one. It reads the folder's name from PYTENSOR_FLAGS when it is imported, and does not
let it change afterwards.
"""

import atexit
import os
import sys
from contextlib import suppress
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryFile, mkdtemp

from bayes_annot.errors import DataError


def provide_compile_folder() -> None:
    """Name a temporary folder in PYTENSOR_FLAGS, if the user has named none and the default cannot be written."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "pytensor" in sys.modules or "base_compiledir" in flags or "PYTENSORRC" in os.environ:
        return
    # There may be no temporary folder either, or no name for the home folder. EM needs neither.
    with suppress(OSError, RuntimeError):
        home = Path.home()
        if os.access(home / ".pytensorrc", os.R_OK) or _can_write(home / ".pytensor"):
            return
        folder = mkdtemp(prefix="bayes-annot-")
        atexit.register(rmtree, folder, ignore_errors=True)
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={folder}".lstrip(",")


def require_compile_folder(folder: Path) -> None:
    """Raise an error with a remedy if PyTensor has settled on a folder that cannot be written."""
    if not _can_write(folder):
        raise DataError(
            f"PyMC keeps compiled code in {folder}, which cannot be written. Set the environment variable "
            "PYTENSOR_FLAGS=base_compiledir=DIR to name another folder, or import bayes_annot before pymc."
        )


def _can_write(folder: Path) -> bool:
    """Say whether a file can be made in the folder or, if that is yet to be made, in the nearest one above it."""
    try:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        TemporaryFile(dir=nearest).close()
    except OSError:
        return False
    return True
