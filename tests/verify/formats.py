"""Usage: formats.py FORMAT SEED CUTS | formats.py killed-hdf5 | formats.py killed-netcdf

Writes files with a format's real library, and CUTS cut copies of each. Prints, as JSON, whether that library reads
from each file all that was meant to be saved.
"""

import gzip
import json
import os
import random
import signal
import sys
import warnings
import zipfile
from pathlib import Path

import numpy

warnings.simplefilter("ignore")


def values(count, dtype="f8"):
    """None of its bytes is zero, so a reader that makes up zeros for a cut file is caught."""
    size = count * numpy.dtype(dtype).itemsize
    return numpy.frombuffer(bytes(random.randrange(1, 64) for _ in range(size)), dtype)


def write_hdf5():
    import h5py

    for version in ["earliest", "v108", "latest"]:
        for user_block in [0, 512, 4096]:
            name = f"{version}-{user_block}-whole.h5"
            with h5py.File(name, "w", libver=(version, "latest"), userblock_size=user_block) as file:
                file["u"] = values(random.randrange(1, 500))
                file.create_dataset("v", data=values(300), chunks=(64,), compression="gzip")
            yield name
    with h5py.File("paged-whole.h5", "w", fs_strategy="page", fs_persist=True) as file:
        file["u"] = values(100)
    yield "paged-whole.h5"


def load_hdf5(name):
    import h5py

    with h5py.File(name) as file:
        return {key: file[key][...].tobytes() for key in file}


def write_netcdf():
    import netCDF4

    for kind in ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]:
        for with_records in range(4):
            name = f"{kind}-{with_records}-whole.nc"
            with netCDF4.Dataset(name, "w", format=kind) as file:
                file.title = "x" * random.randrange(9)
                width, records = random.randrange(1, 40), random.randrange(1, 5)
                file.createDimension("t", None)
                file.createDimension("x", width)
                file.createVariable("scalar", "i4").assignValue(values(1, "i4")[0])
                for place in range(with_records + 1):
                    dtype = random.choice(["i1", "i2", "f4", "f8"])
                    shape = (records, width) if place else (width,)
                    variable = file.createVariable(f"v{place}", dtype, ("t", "x")[-len(shape) :])
                    variable.range = values(3, dtype)
                    variable[:] = values(numpy.prod(shape), dtype).reshape(shape)
            yield name


def load_netcdf(name):
    import netCDF4

    with netCDF4.Dataset(name) as file:
        return {key: variable[...].tobytes() for key, variable in file.variables.items()}


def write_npy():
    padded = numpy.dtype([("a", "i1"), ("b", "f8", (2, 3)), ("c", [("d", "S3"), ("e", "u2")])], align=True)
    arrays = [values(50), values(12, "c8").reshape(3, 4).T, values(5, padded), values(4, "M8[ns]"), values(0)]
    arrays += [numpy.array(3.5), numpy.array(["ab", "c"]), numpy.array([{"a": 1}, "b.", 10**30, 0.5], object)]
    arrays += [numpy.array([(1, "x")], [("n", "i4"), ("o", "O")]), values(3, [(("it's", 'a"'), ">i2")])]
    for version in [1, 2, 3]:
        for place, array in enumerate(arrays + [values(2, [("λ", "f4")])] * (version == 3)):
            name = f"{version}-{place}-whole.npy"
            with open(name, "wb") as file:
                numpy.lib.format.write_array(file, array, (version, 0))
            yield name


def load_npy(name):
    return repr(numpy.load(name, allow_pickle=True).tolist())


def write_zip():
    numpy.savez("stored-whole.npz", u=values(200), v=values(0), w=numpy.array([{}], object))
    numpy.savez_compressed("packed-whole.npz", u=values(200), v=numpy.zeros(300_000))
    with zipfile.ZipFile("mixed-whole.zip", "w") as archive:
        archive.mkdir("folder")
        archive.writestr("deflated", values(99).tobytes(), zipfile.ZIP_DEFLATED)
    with zipfile.ZipFile("mixed-whole.zip", "a") as archive:
        archive.writestr("appended", values(99).tobytes())
    return ["stored-whole.npz", "packed-whole.npz", "mixed-whole.zip"]


def load_zip(name):
    with zipfile.ZipFile(name) as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def write_gzip():
    for level in [0, 1, 9]:
        with gzip.open(f"{level}-whole.gz", "wb", level) as file:
            file.write(values(random.randrange(1, 9000)).tobytes())
        yield f"{level}-whole.gz"


def load_gzip(name):
    with gzip.open(name) as file:
        return file.read()


def write_safetensors():
    from safetensors.numpy import save_file

    save_file({"w": values(60, "f4").reshape(6, 10), "b": values(7, "i1"), "e": values(0)}, "a-whole.safetensors")
    save_file({"w": values(9, "f2")}, "b-whole.safetensors", {"note": "x" * 5000})
    save_file({}, "c-whole.safetensors")
    return ["a-whole.safetensors", "b-whole.safetensors", "c-whole.safetensors"]


def load_safetensors(name):
    from safetensors.numpy import load_file

    return {key: tensor.tobytes() for key, tensor in load_file(name).items()}


def reads(load, name, meant):
    try:
        return load(name) == meant
    except Exception:  # noqa: BLE001, as each library has errors of its own
        return False


def cut_copies(write, load, cuts):
    for name in write():
        whole, meant = Path(name).read_bytes(), load(name)
        yield name, True
        size = len(whole)
        ends = [
            random.choice([random.randrange(size), random.randrange(16), size - random.randrange(1, 9)])
            for _ in range(cuts)
        ]
        for end in sorted({end for end in ends if 0 <= end < size}):
            copy = name.replace("whole", f"cut{end}")
            Path(copy).write_bytes(whole[:end])
            yield copy, reads(load, copy, meant)


def killed_copies(save, load, variants, ending):
    """`save` calls its last argument at each stage. A writer is killed at each but the last."""
    for variant in variants:
        save(f"{variant}-closed{ending}", variant, lambda _: None)
        meant = load(f"{variant}-closed{ending}")
        yield f"{variant}-closed{ending}", True
        for stage in ["unflushed", "flushed", "grown"]:
            name = f"{variant}-{stage}{ending}"
            if os.fork() == 0:
                save(name, variant, lambda now, stage=stage: now == stage and os.kill(os.getpid(), signal.SIGKILL))
                os._exit(1)
            assert os.WIFSIGNALED(os.wait()[1])
            yield name, reads(load, name, meant)


def save_hdf5(name, version, reach):
    import h5py

    with h5py.File(name, "w", libver=(version, "latest")) as file:
        file["u"] = numpy.arange(50_000.0)
        reach("unflushed")
        file.flush()
        reach("flushed")
        file["v"] = numpy.arange(50_000.0)
        reach("grown")


def save_netcdf(name, kind, reach):
    import netCDF4

    with netCDF4.Dataset(name, "w", format=kind) as file:
        file.createDimension("t", None)
        file.createDimension("x", 5000)
        variable = file.createVariable("u", "f8", ("t", "x"))
        variable[0:2] = 1.1
        reach("unflushed")
        file.sync()
        reach("flushed")
        variable[2:4] = 2.2
        reach("grown")


match sys.argv[1:]:
    case ["killed-hdf5"]:
        results = killed_copies(save_hdf5, load_hdf5, ["earliest", "v108", "latest"], ".h5")
    case ["killed-netcdf"]:
        results = killed_copies(save_netcdf, load_netcdf, ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"], ".nc")
    case [kind, seed, cuts]:
        random.seed(int(seed))
        results = cut_copies(globals()[f"write_{kind}"], globals()[f"load_{kind}"], int(cuts))
    case _:
        sys.exit(__doc__)
print(json.dumps(dict(results)))
