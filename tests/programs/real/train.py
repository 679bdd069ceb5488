"""Usage: train.py LIBRARY STEPS [resume | load]

Computes, and saves with a real library after each step. It prints a line of JSON for each save: when it began and how
long it stopped the program, by its own clock, and the size of each file, by `stat`.

With "resume" it first loads step STEPS, and takes one more. "load" only lists the steps up to STEPS that can be loaded.
"""

import glob
import json
import os
import sys
import time

import libraries
import numpy as np

STEP_S = float(os.environ.get("STEP_S", "1"))


def compute():
    values, end = np.ones(1 << 18), time.time() + STEP_S
    while time.time() < end:
        np.sin(values, out=values)


def tell(save):
    library.finish()
    paths = glob.glob(save.pop("files"), recursive=True, include_hidden=True)
    if os.environ.get("RANK", "0") == "0":
        print(json.dumps(save | {"sizes": {path: os.stat(path).st_size for path in paths if os.path.isfile(path)}}))
        sys.stdout.flush()


def loads(step):
    try:
        library.load(step)
    except BaseException:  # noqa: BLE001 (what PyTorch raises is no Exception)
        return False
    return True


library, steps, mode = libraries.BY_NAME[sys.argv[1]](), range(1, int(sys.argv[2]) + 1), sys.argv[3:]
if mode == ["load"]:
    print(json.dumps([step for step in steps if loads(step)]))
    sys.exit()
if mode == ["resume"]:
    library.load(steps[-1])
    steps = [steps[-1] + 1]
library.start()
compute()
for step in steps:
    library.state = libraries.arrays(step)
    start = time.time()
    files = library.save(step)
    save = {"step": step, "start": start, "pause_s": time.time() - start, "files": files}
    if "async" not in sys.argv[1]:
        tell(save)
    compute()
    if "async" in sys.argv[1]:
        tell(save)
library.close()
