"""What a saved file holds, read with no help from the package."""

import re

import h5py
import numpy as np


def stored_text(path):
    """Every name, attribute and array in the file, as text."""
    with h5py.File(path) as file:
        names = ["/"]
        file.visit(names.append)
        parts = [value for name in names for value in file[name].attrs.values()]
        parts += [file[name][()] for name in names if isinstance(file[name], h5py.Dataset)]
    arrays = map(np.asarray, parts)
    return " ".join([*names, *(str(one.tobytes() if one.dtype == np.uint8 else one.tolist()) for one in arrays)])


def share_stored(values, text):
    return np.isin(values, np.array(re.findall(r"\d+\.\d+", text), float)).mean()
