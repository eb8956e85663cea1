"""One of crowd-kit's aggregators with its default options, from a DataFrame to labels."""

import json
import sys
import warnings

import pandas as pd
from crowdkit import aggregation
from measure import seconds

warnings.simplefilter("ignore")
table = pd.read_csv(sys.argv[2]).set_axis(["task", "worker", "label"], axis=1)
print(json.dumps({"seconds": seconds(lambda: getattr(aggregation, sys.argv[1])().fit_predict(table))}))
