"""Starting a job's processes: Detectron2's `launch` on GPUs, and the same arrangement on gloo for CPUs."""

import ctypes
import os
import platform
import resource
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import forkserver, parent_process
from pathlib import Path
from threading import Thread

import cv2
import torch
from detectron2.engine import launch as launch_on_gpus
from detectron2.utils import comm
from torch import distributed, multiprocessing

from dental.errors import DentalError, exit_status


@dataclass
class Cluster:
    """Detectron2's launch arguments. On a CPU, `processes` takes the place of GPUs."""

    processes: int | None = None  # On each machine. None: one GPU, or as many CPU processes as pay off.
    machines: int = 1
    machine_rank: int = 0
    url: str = "auto"


def choose_device(setting: str) -> str:
    if setting not in ("auto", "cpu", "cuda"):
        raise DentalError(f"train.device is {setting}; it must be auto, cpu or cuda.")
    if setting == "cuda" and not torch.cuda.is_available():
        raise DentalError("train.device is cuda, but PyTorch finds no GPU.")
    return "cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu"


def peak_memory_mb(device: str) -> float:
    """This process's: on its GPU, or else resident."""
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def hide_library_warnings() -> None:
    """Those about Detectron2's use of PyTorch, which a user can do nothing about."""
    warnings.filterwarnings("ignore", module="detectron2|fvcore")
    warnings.filterwarnings("ignore", "torch.meshgrid|Grad strides do not match")


@contextmanager
def _silence() -> Iterator[None]:
    """Drop what native code prints."""
    terminal = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(terminal, 1)
        os.close(terminal)


def _child(work: Callable[[], None]) -> None:
    hide_library_warnings()

    def command() -> int:
        work()
        return 0

    if status := exit_status(command):
        sys.exit(status)


def warm_up(cluster: Cluster, device: str) -> None:
    """Start importing what CPU processes will need, so that it happens once, and while the labels load."""
    if device == "cpu" and (cluster.processes or 1) * cluster.machines > 1:
        forkserver.set_forkserver_preload(
            ["dental.engine.job", "dental.evaluation.evaluator", "torch.utils.tensorboard"]
        )
        forkserver.ensure_running()


def _exit_with_parent() -> None:
    """A killed command must not leave its processes writing to the run's folder."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _cpu_child(local_rank: int, work: Callable[[], None], cluster: Cluster, url: str, threads: int) -> None:
    Thread(target=_exit_with_parent, daemon=True).start()
    if cluster.machines == 1 and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # Listen to this machine alone.
    count = cluster.processes or 1
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    keep_freed_memory()
    rank = cluster.machine_rank * count + local_rank
    with _silence():
        distributed.init_process_group("gloo", url, world_size=cluster.machines * count, rank=rank)
        comm._LOCAL_PROCESS_GROUP, _ = distributed.new_subgroups(count)
    _child(work)
    comm.synchronize()
    distributed.destroy_process_group()


def launch(work: Callable[[], None], cluster: Cluster, device: str) -> None:
    """Run `work` in every process of this machine. With more than one, it must be picklable."""
    count = cluster.processes or 1
    if cluster.machines > 1 and cluster.url == "auto":
        raise DentalError("several machines need --dist-url tcp://HOST:PORT, naming the first of them.")
    if device == "cuda" and count > torch.cuda.device_count():
        raise DentalError(f"--num-gpus is {count}, but this machine has {torch.cuda.device_count()}.")
    try:
        if count * cluster.machines == 1:
            keep_freed_memory()
            hide_library_warnings()
            work()
        elif device == "cuda":
            launch_on_gpus(_child, count, cluster.machines, cluster.machine_rank, cluster.url, args=(work,))
        else:
            with tempfile.TemporaryDirectory() as folder:
                url = f"file://{Path(folder, 'meeting')}" if cluster.url == "auto" else cluster.url
                arguments = work, cluster, url, max(1, torch.get_num_threads() // count)
                multiprocessing.start_processes(_cpu_child, arguments, count, start_method="forkserver")
    except multiprocessing.ProcessExitedException as error:
        raise DentalError(f"training stopped: {error}.") from error
