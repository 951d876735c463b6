"""The process of one round: serve_round.py TASK RESULT calls the function in one pickle, and writes the other."""

import pickle
import sys
from pathlib import Path

if __name__ == "__main__":
    task, result = map(Path, sys.argv[1:])
    result.write_bytes(pickle.dumps(pickle.loads(task.read_bytes())()))
