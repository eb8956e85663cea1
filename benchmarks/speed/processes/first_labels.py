"""The default labels once, after the imports, and so with the loading of any compiled code."""

import json
import sys
import warnings

import pandas as pd
from measure import timed

from bayes_annot import fit

warnings.simplefilter("ignore")
table = pd.read_csv(sys.argv[1])
print(json.dumps({"seconds": timed(lambda: fit(table, method="map", seed=1, progress=False).consensus())[1]}))
