"""Usage: datasets.py CASE [ARGUMENT]. Uses HDF5 through its wheels, and prints the bytes that it passed, as JSON."""

import collections
import json
import os
import random
import sys
import time

import numpy

passed = collections.defaultdict(lambda: [0, 0, 0, 0])


def note(file, dataset, is_write, array):
    counts = passed[f"{file}:{dataset}"]
    counts[2 * is_write] += 1
    counts[2 * is_write + 1] += array.nbytes
    return array


def h5py_slices(seed):
    import h5py

    draw = random.Random(seed)
    with h5py.File("a.h5", "w") as file:
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        file.create_dataset("fields/u", (64, 100), "f8", chunks=(8, 50), compression="gzip", shuffle=True)
        file.create_dataset("fields/é <b>", (64, 100), "i2")
        for _ in range(60):
            name = draw.choice(["/fields/u", "/fields/é <b>"])
            first = draw.randrange(64)
            box = numpy.s_[first : first + draw.randint(1, 64 - first), :: draw.randint(1, 3)]
            if draw.random() < 0.5:
                file[name][box] = note(
                    "a.h5", name, True, numpy.ones_like(numpy.empty((64, 100), file[name].dtype)[box])
                )
            else:
                note("a.h5", name, False, file[name][box])
        log = file.create_dataset("log", (0,), "f4", maxshape=(None,), chunks=(16,))
        for step in range(5):
            log.resize((10 * step + 10,))
            log[-10:] = note("a.h5", "/log", True, numpy.zeros(10, "f4"))
            note("a.h5", "/log", False, log[...])
        file["step"] = note("a.h5", "/step", True, numpy.int64(7))
        os.chdir("..")


def netcdf(_):
    import netCDF4

    with netCDF4.Dataset("b.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 1000)
        variable = file.createGroup("ocean").createVariable("salt", "f4", ("time", "x"), zlib=True)
        for step in range(20):
            variable[step] = note("b.nc", "/ocean/salt", True, numpy.full(1000, step, "f4"))
    with netCDF4.Dataset("b.nc") as file:
        note("b.nc", "/ocean/salt", False, file["ocean/salt"][3:9])


def both(seed):
    import h5py

    with h5py.File("c.h5", "w") as file:
        file["before"] = note("c.h5", "/before", True, numpy.zeros(100))
        netcdf(seed)
        file["after"] = note("c.h5", "/after", True, numpy.zeros(200))
    h5py_slices(seed)


def rows(options):
    """`options` are those of `create_dataset`, as a finding spells them."""
    import h5py

    data = numpy.random.default_rng(1).random((512, 2048)).round(6)
    with h5py.File("rows.h5", "w") as file:
        usual = {"chunks": (256, 256), "compression": "gzip", "compression_opts": 1, "rdcc_nbytes": 1 << 20}
        dataset = file.create_dataset("u", data.shape, data.dtype, **(usual | eval(f"dict({options})")))
        file["healthy"] = data
        for row in range(0, 512, 32):
            dataset[row : row + 32] = data[row : row + 32]


def slow_filter(_):
    """Makes one call, in which HDF5 compresses for long between its writes."""
    import h5py

    data = numpy.random.default_rng(1).random((4, 1 << 20))
    with h5py.File("slow.h5", "w") as file:
        file.create_dataset("u", data=data, chunks=(1, 1 << 20), compression="gzip", rdcc_nbytes=1 << 20)


def then_saves(_):
    """Writes a dataset, and then saves three times without HDF5."""
    import h5py

    with h5py.File("first.h5", "w") as file:
        file["u"] = [1]
    for step in range(3):
        time.sleep(0.5)
        with open(f"state_{step}.bin", "wb") as save:
            save.write(bytes(1 << 20))


def references(_):
    import h5py

    with h5py.File("refs.h5", "w") as file:
        targets = [file.create_dataset(f"d{index}", data=[index]).ref for index in range(300)]
    with h5py.File("refs.h5") as file:
        assert [file[target][0] for target in targets] == list(range(300))


globals()[sys.argv[1]](sys.argv[2] if len(sys.argv) > 2 else "")
print(json.dumps(passed))
