"""Each annotator's use of the levels."""

import numpy as np
import scipy  # it loads `sparse` when first used, which most readings never do

from bayes_annot.data.ratings import Ratings

type Use = scipy.sparse.csr_array  # (annotator, level): the number of ratings

AT_ONCE = 2**22
"""Ratings that are tallied together."""


def level_use(data: Ratings) -> Use:
    shape, as_sparse = (len(data.annotators), len(data.scale.levels)), scipy.sparse.csr_array
    use = as_sparse(shape, dtype=np.int64)
    for start in range(0, len(data), AT_ONCE):
        who, level = (codes[start : start + AT_ONCE] for codes in (data.annotator_codes, data.level_codes))
        if shape[0] * shape[1] <= AT_ONCE:  # several times as fast
            use += as_sparse(np.bincount(who * shape[1] + level, minlength=shape[0] * shape[1]).reshape(shape))
        else:
            use += as_sparse((np.ones(len(who), dtype=np.int64), (who, level)), shape)
    use.sort_indices()
    return use
