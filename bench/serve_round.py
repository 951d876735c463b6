"""The process of one round of a served workload: serve_round.py JOB ROUND reads one pickle and writes the other."""

import pickle
import sys
from pathlib import Path

from served.rounds import run_round

if __name__ == "__main__":
    job, result = map(Path, sys.argv[1:])
    result.write_bytes(pickle.dumps(run_round(pickle.loads(job.read_bytes()))))
