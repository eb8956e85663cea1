"""The file of a saved fit: netCDF in ArviZ's layout, with a description in JSON, checksums, and no pickle."""

import io
import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr
from xarray.backends import H5NetCDFStore

from bayes_annot.errors import DataError
from bayes_annot.results.packing import decode, encode

FORMAT_VERSION = 3
KEY = "bayes_annot"


def attributes(about: dict[str, Any]) -> dict[str, Any]:
    """Return the root's attributes, which hold all that is not an array as one JSON text."""
    text = json.dumps(encode(about))
    return {KEY: text, f"{KEY}_format": FORMAT_VERSION, f"{KEY}_checksum": zlib.crc32(text.encode())}


def write(path: Path, attrs: dict[str, Any], groups: Mapping[str, xr.Dataset]) -> None:
    """Write the groups under a root with these attributes."""
    import h5netcdf  # slow to import

    # HDF5 can bring the process down if the disk fills under it, so it writes to memory and Python writes the file.
    # `to_netcdf` would import Dask, which takes longer than the writing.
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        for group, dataset in [(None, xr.Dataset(attrs=attrs)), *groups.items()]:
            encoding = {
                name: {"fletcher32": True, "zlib": value.dtype.kind != "f"}
                for name, value in dataset.data_vars.items()
                if value.ndim and value.size
            }
            dataset.dump_to_store(H5NetCDFStore(file, group, mode="w", lock=False), encoding=encoding)
    path.write_bytes(buffer.getbuffer())


def read[T](path: Path, rebuild: Callable[[dict[str, Any], xr.DataTree], T]) -> T:
    """Open a file, and rebuild its fit from its description and its groups."""
    if not path.is_file():
        raise DataError(f"{path}: there is no such file. Give the fit.nc that `bayes-annot fit` or `Fit.save` wrote.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="sort", decode_times=False) as tree:
            _check_format(path, tree.attrs)
            return rebuild(decode(json.loads(tree.attrs[KEY])), tree.load())
    except (DataError, MemoryError):
        raise
    except Exception as error:  # HDF5 and its wrappers raise almost any type on a damaged file
        raise DataError(f"{path} is not a saved fit, or is damaged ({error}). Save or copy the fit again.") from error


def version_of(tree: xr.DataTree) -> int:
    """Return the format that a file was written in."""
    return int(tree.attrs[f"{KEY}_format"])


def _check_format(path: Path, attrs: Mapping[Any, Any]) -> None:
    if KEY not in attrs:
        raise DataError(f"{path} is netCDF, but not a fit saved by bayes_annot. Give a file that `Fit.save` wrote.")
    if (found := attrs[f"{KEY}_format"]) > FORMAT_VERSION:
        raise DataError(f"{path} has format {found}, newer than this release's {FORMAT_VERSION}. Upgrade bayes_annot.")
    if zlib.crc32(attrs[KEY].encode()) != attrs[f"{KEY}_checksum"]:
        raise ValueError("its description fails its checksum")
