"""Training on a GPU: whether there is one, and whose turn it is."""

import os
import socket
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from foldcast.errors import FoldcastError
from foldcast.files import lock
from foldcast.fingerprint import fingerprint
from foldcast.job import Job

GPU_MODELS = ("xgboost", "catboost")


def gpu_fault() -> str | None:
    """Why this process cannot train on a GPU. Left to itself, XGBoost would quietly use the CPU."""
    import xgboost
    from catboost.utils import get_gpu_device_count

    if not get_gpu_device_count():
        return "no NVIDIA GPU with a working driver was found"
    if not xgboost.build_info()["USE_CUDA"]:
        return "the installed XGBoost was built without CUDA"
    return None


def refuse_gpu(job: Job, fault: str | None, machine: str = "this machine") -> None:
    if fault:
        raise FoldcastError(
            f"{job.source}: device is cuda, but on {machine} {fault}. "
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES there, or set device to cpu."
        )


def gpu_turn(device: str, model: str, folder: Path) -> AbstractContextManager[object]:
    """One fit at a time on each GPU, because CatBoost claims nearly all of its memory."""
    if device != "cuda" or model not in GPU_MODELS:
        return nullcontext()
    gpu = fingerprint(socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    return lock(folder / f"gpu-{gpu}.lock")
