"""Samples a Stan program. Only the sampler's own run is timed: not compiling, and not reading its output."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel
from measure import timed

work = Path(sys.argv[1])
model = CmdStanModel(stan_file=work / f"{sys.argv[2]}.stan", stanc_options={"O1": True})
job = json.loads((work / "job.json").read_text())
fit, seconds = timed(lambda: model.sample(**job, parallel_chains=os.cpu_count(), seed=1, show_progress=False))
np.savez(work / "draws.npz", **fit.stan_variables())
print(json.dumps({"seconds": seconds}))
