"""Consensus, ROC curves and honest uncertainty from the ratings of annotators who disagree.

The public names are those of `__init__.pyi`. Each is imported on first use, so that the command line starts quickly.
"""

import lazy_loader

from bayes_annot.compile_folder import provide_compile_folder as _provide_compile_folder

_provide_compile_folder()  # it must come before any module imports PyMC

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
