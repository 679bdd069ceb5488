"""Writes the files beside it, in the working directory. They are committed, because the tests run without PyTorch."""

import contextlib
import sys

import torch
import torch.distributed.checkpoint


class Interrupting:
    def __reduce__(self):
        raise KeyboardInterrupt


def stop_at_second_tensor(frame, event, argument):
    """A trace function that acts as Ctrl-C would, between two tensors."""
    if frame.f_code.co_name == "_save" and frame.f_locals.get("name") == "data/1":
        raise KeyboardInterrupt
    return stop_at_second_tensor


state = {"w": torch.arange(4.0), "b": torch.ones(2)}
torch.save(state, "whole.pt")
torch.distributed.checkpoint.save({"w": torch.ones(2), "step": 3}, checkpoint_id="dcp")
with contextlib.suppress(KeyboardInterrupt):
    torch.save(Interrupting(), "stopped-early.pt")
with contextlib.suppress(KeyboardInterrupt):
    sys.settrace(stop_at_second_tensor)
    torch.save(state, "stopped-late.pt")
torch.serialization.set_crc32_options(False)
torch.save(state, "no-checksums.pt")
