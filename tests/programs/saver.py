"""Usage: saver.py NAME SAVES [SIGNAL MEBIBYTES]

Saves 8 MiB as NAME, in which "{}" stands for the step. With a signal, it raises that so far into one more save.
"""

import signal
import sys
import time

name, saves, death = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
for step in range(1, saves + 1 + bool(death)):
    time.sleep(0.2)
    with open(name.format(step), "wb") as file:
        for written in range(8):
            if step > saves and written == int(death[1]):
                signal.raise_signal(getattr(signal, death[0]))
            file.write(bytes([step]) * (1 << 20))
