"""Files of other programs, which are named as what they are, with the way to export them."""

import re

from bayes_annot.errors import DataError

_KINDS = {
    rb"\$FL[23]": ("an SPSS file", 'In SPSS, choose File > Export > CSV Data, or pass pandas.read_spss("FILE")'),
    rb"(?s).{0,300}SPSS PORT FILE": ("an SPSS portable file", "In SPSS, choose File > Export > CSV Data"),
    rb"<stata_dta>|[f-s][\x01\x02]\x01[\x00\x01]": (
        "a Stata file",
        'In Stata, run export delimited, or pass pandas.read_stata("FILE")',
    ),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": (
        "a SAS file",
        'In SAS, export it as CSV, or pass pandas.read_sas("FILE")',
    ),
    rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]": ("an R data file", "In R, save the table with write.csv"),
    rb"ARROW1\x00": ("a Feather file", 'Save it as Parquet, or pass pandas.read_feather("FILE")'),
    rb"\x89HDF\r\n": ("a netCDF or HDF5 file", "If it is a saved fit, open it with ba.load. Otherwise save it as CSV"),
}
"""By the bytes that each begins with."""


def refuse_if_known(raw: bytes, source: str) -> None:
    for start, (kind, remedy) in _KINDS.items():
        if re.match(start, raw):
            raise DataError(
                f"{source}: this is {kind}, which cannot be read as it is. {remedy.replace('FILE', source)}."
            )
