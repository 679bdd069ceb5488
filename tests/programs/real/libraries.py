"""How each library saves and loads a checkpoint, as its own manual shows it.

`save` returns a glob for the files of that step. `load` raises unless the step can be read back.
"""

import os
import sys

import numpy as np

# Small by default. A save that is to be killed needs some length.
VALUES = int(os.environ.get("MEBIBYTES", "2")) << 17


def arrays(step, count=4):
    noise = np.random.default_rng(step).random
    return {f"layer{n}": step + noise(VALUES // count) for n in range(count)}


def check(values, step):
    assert len(values) > 0 and (np.floor(np.asarray(values)) == step).all()


class Library:
    def start(self):
        pass

    def finish(self):
        """Waits for a save that goes on in the background."""

    def close(self):
        pass


class H5py(Library):
    def __init__(self):
        import h5py

        self.File = h5py.File

    def save(self, step):
        with self.File(f"fields_{step:04}.h5", "w") as file:
            file.update(self.state)
        return f"fields_{step:04}.h5"

    def load(self, step):
        with self.File(f"fields_{step:04}.h5") as file:
            check(file["layer3"][:], step)


class H5pyKeptOpen(H5py):
    def start(self):
        self.file = self.File("run.h5", "w")

    def save(self, step):
        self.file.create_group(f"step{step}").update(self.state)
        self.file.flush()
        return "run.h5"

    def close(self):
        self.file.close()

    def load(self, step):
        with self.File("run.h5") as file:
            check(file[f"step{step}/layer3"][:], step)


class Netcdf(Library):
    def __init__(self):
        import netCDF4

        self.Dataset = netCDF4.Dataset

    def name(self, step):
        return f"wrfrst_d01_2020-01-{step:02}_00:00:00"

    def save(self, step):
        with self.Dataset(self.name(step), "w") as file:
            file.createDimension("x", len(self.state["layer0"]))
            for name, values in self.state.items():
                file.createVariable(name, "f8", "x")[:] = values
        return self.name(step)

    def load(self, step):
        with self.Dataset(self.name(step)) as file:
            check(file["layer3"][:], step)


class NetcdfByLevel(Netcdf):
    """Each level is spread over the whole variable, so the library reads and writes all of it for each."""

    def name(self, step):
        return f"ocean.{step}.nc"

    def save(self, step):
        with self.Dataset(self.name(step), "w") as file:
            file.createDimension("node", VALUES // 16)
            file.createDimension("level", 16)
            variable = file.createVariable("layer3", "f8", ("node", "level"))
            for level in range(16):
                variable[:, level] = step
        return self.name(step)


class Adios(Library):
    def __init__(self):
        import adios2

        self.adios = adios2

    def save(self, step):
        with self.adios.Stream(f"sim_{step}.bp", "w") as stream:
            for name, values in self.state.items():
                stream.write(name, values, values.shape, [0], values.shape)
        return f"sim_{step}.bp/*"

    def load(self, step):
        if "load" in sys.argv and (child := os.fork()) != 0:
            # The reader crashes on some unfinished saves.
            assert os.waitpid(child, 0)[1] == 0
            return
        status = 1
        try:
            with self.adios.FileReader(f"sim_{step}.bp") as reader:
                check(reader.read("layer3"), step)
            status = 0
        finally:
            if "load" in sys.argv:
                os._exit(status)


class Safetensors(Library):
    def __init__(self):
        import safetensors.numpy

        self.library = safetensors.numpy

    def save(self, step):
        self.library.save_file(self.state, f"weights-{step}.safetensors")
        return f"weights-{step}.safetensors"

    def load(self, step):
        check(self.library.load_file(f"weights-{step}.safetensors")["layer3"], step)


class Torch(Library):
    def __init__(self):
        import torch

        self.torch = torch

    def tensors(self):
        return {name: self.torch.from_numpy(values) for name, values in self.state.items()}

    def save(self, step):
        self.torch.save(self.tensors(), f"model_{step}.pt")
        return f"model_{step}.pt"

    def load(self, step):
        check(self.torch.load(f"model_{step}.pt", mmap="MMAP" in os.environ)["layer3"], step)


class Dcp(Torch):
    def __init__(self):
        super().__init__()
        import torch.distributed.checkpoint

        self.dcp = torch.distributed.checkpoint
        if "RANK" in os.environ:
            torch.distributed.init_process_group("gloo")

    def save(self, step):
        self.dcp.save(self.tensors(), checkpoint_id=f"step_{step}")
        return f"step_{step}/*"

    def load(self, step):
        self.state = arrays(0)
        self.dcp.load(self.tensors(), checkpoint_id=f"step_{step}")
        check(self.state["layer3"], step)


class DcpAsync(Dcp):
    future = None

    def save(self, step):
        self.future = self.dcp.async_save(self.tensors(), checkpoint_id=f"step_{step}")
        return f"step_{step}/*"

    def finish(self):
        if self.future:
            self.future.result()


class Orbax(Library):
    is_async = False

    def __init__(self):
        import orbax.checkpoint

        self.library = orbax.checkpoint
        options = self.library.CheckpointManagerOptions(enable_async_checkpointing=self.is_async)
        self.manager = self.library.CheckpointManager(os.path.abspath("run"), options=options)

    def save(self, step):
        self.manager.save(step, args=self.library.args.StandardSave(self.state))
        return f"run/{step}/**"

    def finish(self):
        self.manager.wait_until_finished()

    def load(self, step):
        check(self.manager.restore(step)["layer3"], step)


class OrbaxAsync(Orbax):
    is_async = True


BY_NAME = {
    "h5py": H5py,
    "h5py-open": H5pyKeptOpen,
    "netcdf": Netcdf,
    "netcdf-levels": NetcdfByLevel,
    "adios": Adios,
    "safetensors": Safetensors,
    "torch": Torch,
    "dcp": Dcp,
    "dcp-async": DcpAsync,
    "orbax": Orbax,
    "orbax-async": OrbaxAsync,
}
