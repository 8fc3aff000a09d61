"""From a config and the command line to a checked job. Faults in either surface here, before any step."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pydoc import locate
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from dental.engine import loop
from dental.engine.checkpoints import last_checkpoint, read_weights
from dental.engine.config import changed_keys, load_config, save_config, to_plain
from dental.engine.launch import Cluster, choose_device, launch, warm_up
from dental.engine.task import Task
from dental.errors import DentalError

COUNTS = ("data.batch_size", "train.accumulate", "train.log_period", "train.checkpoint_period")
# What may differ when a run is resumed: where and how long it runs, but not what it learns from.
RESUMABLE = ("train.", "optimizer.", "lr_multiplier.", "data.workers", "data.val", "test.")


@dataclass
class Job:
    config: str | Path
    overrides: Sequence[str] = ()
    resume: bool = False
    eval_only: bool = False
    cluster: Cluster = field(default_factory=Cluster)

    def load(self) -> DictConfig:
        return load_config(self.config, self.overrides)


def check_settings(cfg: DictConfig, source: object) -> None:
    if not {"model", "data", "train"} <= set(cfg):
        raise DentalError(f"{source}: a training config defines model, data and train.")
    for key in (*COUNTS, "train.epochs" if cfg.train.max_iter is None else "train.max_iter"):
        section, name = key.split(".")
        value = cfg[section][name]
        kind = (int, float) if name == "epochs" else int
        if not (isinstance(value, kind) and 0 < value < math.inf):
            raise DentalError(f"{key} is {value}; it must be a positive{' whole' * (kind is int)} number.")


def weights_to_evaluate(job: Job, cfg: DictConfig) -> str:
    """The weights named on the command line, else the run's latest, else the config's."""
    named = any(override.startswith("train.init_checkpoint=") for override in job.overrides)
    source = (None if named else last_checkpoint(Path(cfg.train.output_dir))) or cfg.train.init_checkpoint
    if not source:
        raise DentalError(
            f"{cfg.train.output_dir} holds no checkpoint. Name one with train.init_checkpoint=FILE."
        )
    return str(source)


def check_resumable(cfg: DictConfig, task: Task, checkpoint: Path) -> None:
    folder, trained = checkpoint.parent, read_weights(checkpoint).get("spec")
    if trained and list(trained["classes"]) != list(task.classes):
        raise DentalError(
            f"{folder} was trained on other classes than the labels now hold. "
            f"Start a new run with train.init_checkpoint={checkpoint}."
        )
    before = yaml.safe_load((folder / "config.yaml").read_bytes())
    if changed := [key for key in changed_keys(before, to_plain(cfg)) if not key.startswith(RESUMABLE)]:
        raise DentalError(
            f"{folder} was trained with other values of {', '.join(changed[:5])}. "
            f"Resume with the same settings, or with --config-file {folder / 'config.yaml'}."
        )


def sized_cluster(cluster: Cluster, cfg: DictConfig, device: str) -> Cluster:
    if cluster.processes is None:
        several = device == "cpu" and cluster.machines == 1
        most = min(cfg.train.cpu_processes, torch.get_num_threads()) if several else 1
        cluster = replace(cluster, processes=math.gcd(most, cfg.data.batch_size))
    count = (cluster.processes or 0) * cluster.machines
    if count < 1 or cfg.data.batch_size % count:
        raise DentalError(
            f"data.batch_size, {cfg.data.batch_size}, cannot be shared among {count} processes."
        )
    return cluster


def _work(job: Job, task: Task, weights: str | None) -> None:
    cfg = job.load()  # Again, because a config may hold functions that cannot be sent to another process.
    task.configure(cfg)
    if weights:
        loop.evaluate(cfg, task, weights)
    else:
        loop.train(cfg, task)


def run_job(job: Job) -> Path:
    """Train, resume or evaluate. Returns the run's folder."""
    cfg = job.load()
    check_settings(cfg, job.config)
    folder, device = Path(cfg.train.output_dir), choose_device(cfg.train.device)
    cluster = sized_cluster(job.cluster, cfg, device)
    first_machine = cluster.machine_rank == 0
    if not (job.resume or job.eval_only) and any(folder.glob("model_*.pth")):
        raise DentalError(
            f"{folder} already holds a run. Go on with --resume, or choose another train.output_dir."
        )
    weights = weights_to_evaluate(job, cfg) if job.eval_only else None
    warm_up(cluster, device)
    kind: Any = locate(cfg.train.task)
    task = kind(cfg, read_weights(weights) if weights else None)
    task.configure(cfg)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / f".lock{cluster.machine_rank}", timeout=0):
            if not job.eval_only and (last := last_checkpoint(folder)):
                check_resumable(cfg, task, last)
            if first_machine and not job.eval_only:
                for unfinished in folder.glob(".*.partial"):  # Left by a kill during a save.
                    unfinished.unlink()
                save_config(cfg, folder / "config.yaml")
            launch(functools.partial(_work, job, task, weights), cluster, device)
    except Timeout as error:
        raise DentalError(f"{folder} is in use by another run.") from error
    return folder
