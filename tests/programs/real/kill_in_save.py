"""Usage: kill_in_save.py SEED SIGN SAVES ckptrace run ... -- COMMAND...

Kills the traced program at a seeded moment of the save that follows SAVES whole ones. SIGN is "truth", the file that
takes the output of train.py, or else a glob for one file of each save.
"""

import glob
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

seed, sign, saves, command = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4:]


def stored():
    files = (path for path in Path().rglob("*") if path.parts[0] not in ("trace", "truth"))
    try:
        return sum(path.stat().st_size + 1 for path in files)
    except FileNotFoundError:
        return -1


def wait_until(holds):
    while not holds():
        assert run.poll() is None, "the program ended too early"


with open("truth", "w") as truth:
    run = subprocess.Popen(command, stdout=truth)
if sign == "truth":
    wait_until(lambda: time.sleep(0.005) or Path("truth").read_text().count("\n") >= saves)
    before = stored()
    wait_until(lambda: stored() != before)
    time.sleep(random.Random(seed).uniform(0, 0.03))
else:
    wait_until(lambda: len(glob.glob(sign)) > saves)
    time.sleep(random.Random(seed).uniform(0, 0.002))
os.kill(int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()[0]), signal.SIGKILL)
run.wait()
