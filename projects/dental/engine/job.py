"""From a config and the command line to a checked job. Faults in either surface here, before any step."""

import functools
import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from detectron2.config import instantiate
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from dental.charting.spec import Spec
from dental.data import catalog
from dental.data.checks import CheckedData
from dental.data.mapper import input_size
from dental.data.sources import Source
from dental.engine import loop
from dental.engine.checkpoints import BEST, holds_run, last_checkpoint
from dental.engine.config import (
    changed_keys,
    for_checkpoint,
    load_config,
    private_paths,
    save_config,
    to_stored,
    with_values,
)
from dental.engine.launch import Cluster, choose_device, launch, warm_up
from dental.engine.logs import logging_to
from dental.errors import DentalError
from dental.labels.dataset import Dataset
from dental.modeling.describe import kinds_in
from dental.modeling.weights import read_weights, stored_spec

COUNTS = ("data.batch_size", "train.accumulate", "train.log_period", "train.checkpoint_period")
# What may differ when a run is resumed: where and how long it runs, but not what it learns from.
RESUMABLE = ("train.", "optimizer.", "lr_multiplier.", "data.workers", "data.val", "test.")
# These may differ too, as long as they lead to the same pictures and labels.
LOCATIONS = (
    "data.train",
    "data.extra",
    "data.out_of_scope.",
    "data.rename",
    "data.notation",
    "data.unlabelled",
)
logger = logging.getLogger(__name__)


@dataclass
class Job:
    config: str | Path
    overrides: Sequence[str] = ()
    resume: bool = False
    eval_only: bool = False
    cluster: Cluster = field(default_factory=Cluster)

    def load(self) -> DictConfig:
        return load_config(self.config, self.overrides)


def modality_of(job: Job, cfg: DictConfig) -> str:
    """That of the run to go on with, or of the weights that the user named, or else of most pictures."""
    named = any(override.startswith("train.init_checkpoint=") for override in job.overrides)
    last = last_checkpoint(Path(cfg.train.output_dir)) if job.resume or job.eval_only else None
    if spec := stored_spec(last or (cfg.train.init_checkpoint if named else "")):
        return spec.modality
    sets = catalog.load_sets(instantiate(cfg.data.sources["val" if job.eval_only else "train"]))
    kinds = kinds_in(sets, Spec((), input_size(cfg.data.size), trims=True))
    if min(kinds["bitewing"], kinds["panoramic"]) > kinds.total() / 5:
        raise DentalError("the labels mix bitewings with panoramics. Fine-tune a model for each.")
    return (
        "bitewing"
        if kinds["bitewing"] + kinds["periapical"] > kinds["panoramic"] + kinds["other"] / 2
        else "panoramic"
    )


def suited(job: Job) -> Job:
    """The job, with the config that `train.for_bitewings` names if that suits it better."""
    cfg = job.load()
    other = cfg.get("train", {}).get("for_bitewings")
    if not other or modality_of(job, cfg) != "bitewing":
        return job
    return replace(job, config=other)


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


def evaluation_folder(cfg: DictConfig, weights: str) -> Path:
    """The output folder, unless that would replace a run's own results with those of something else."""
    folder = Path(cfg.train.output_dir)
    if not (holds_run(folder) and (folder / "results.json").exists() and (folder / "config.yaml").exists()):
        return folder
    changed = changed_keys(to_stored(load_config(folder / "config.yaml")), to_stored(cfg))
    other = ("data.val", "data.rename", "data.notation", "data.unlabelled", "test.")
    own_weights = Path(weights).resolve() == (last_checkpoint(folder) or folder).resolve()
    if own_weights and not any(key.startswith(other) for key in changed):
        return folder
    return next(path for n in itertools.count(1) if not (path := folder / "evaluations" / str(n)).exists())


def prepare_to_resume(cfg: DictConfig, data: CheckedData, checkpoint: Path) -> None:
    """Refuse to go on with other data or another model. Set aside a best model that other figures chose."""
    folder, stored = checkpoint.parent, read_weights(checkpoint)
    changed = changed_keys(to_stored(load_config(folder / "config.yaml")), to_stored(cfg))
    free = RESUMABLE + LOCATIONS * ("train_digest" in stored)  # Version 1 has no digests.
    if fixed := [key for key in changed if not f"{key}.".startswith(free)]:
        raise DentalError(
            f"{folder} was trained with other values of {', '.join(fixed[:5])}. "
            f"Resume with the same settings, or with --config-file {folder / 'config.yaml'}."
        )
    if stored.get("train_digest", data.train_digest) != data.train_digest:
        raise DentalError(
            f"the training pictures or labels have changed since {folder} was started. Put them back, or "
            f"start a new run with train.init_checkpoint={checkpoint} and another train.output_dir."
        )
    other_val = stored["val_digest"] != data.val_digest if "val_digest" in stored else "data.val" in changed
    other_measure = any(key.startswith(("train.best_metric", "test.")) for key in changed)
    if (other_val or other_measure) and (folder / BEST).exists():
        aside = next(p for n in itertools.count(1) if not (p := folder / f"model_best-{n}.pth").exists())
        (folder / BEST).rename(aside)
        data.notes.append(
            f"Validation has changed, so the best score starts again; the last best is {aside.name}"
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


@dataclass
class Work:
    """A checked job, as each of its processes gets it."""

    job: Job
    checkpoint: str | None  # To resume from, or to evaluate.
    folder: Path
    data: CheckedData

    def run(self, cfg: DictConfig) -> None:
        with logging_to(self.folder, [*private_paths(cfg), *self.data.pictures]):
            for note in self.data.notes:
                logger.info(note)
            for warning in self.data.warnings:
                logger.warning(warning)
            if self.job.eval_only and self.checkpoint:
                loop.evaluate(cfg, self.checkpoint, self.folder)
            else:
                loop.train(cfg, self.data)

    def run_elsewhere(self, datasets: dict[Source, Dataset]) -> None:
        """Loads the config again, because it may hold functions that cannot be sent to another process."""
        catalog.share(datasets)
        self.run(working_config(self.job.load(), self.checkpoint, self.job.eval_only))


def working_config(cfg: DictConfig, checkpoint: str | None, eval_only: bool) -> DictConfig:
    cfg = for_checkpoint(cfg, checkpoint) if checkpoint else cfg
    return with_values(cfg, {"data.train": ""}) if eval_only else cfg


def run_job(job: Job) -> Path:
    """Train, resume or evaluate. Returns the folder with the results."""
    job = suited(job)
    given = job.load()
    check_settings(given, job.config)
    folder, device = Path(given.train.output_dir), choose_device(given.train.device)
    cluster = sized_cluster(job.cluster, given, device)
    if not (job.resume or job.eval_only) and holds_run(folder):
        raise DentalError(
            f"{folder} already holds a run. Go on with --resume, or choose another train.output_dir."
        )
    if not given.data[key := "val" if job.eval_only else "train"]:
        raise DentalError(f"name the radiographs and their labels with data.{key}=PATH.")
    last = last_checkpoint(folder)
    checkpoint = weights_to_evaluate(job, given) if job.eval_only else str(last) if last else None
    warm_up(cluster, device)
    cfg = working_config(given, checkpoint, job.eval_only)
    data = instantiate(cfg.dataloader.check)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / f".lock{cluster.machine_rank}", timeout=0):
            work = Work(job, checkpoint, folder, data)
            if job.eval_only and checkpoint:
                work.folder = evaluation_folder(given, checkpoint)
            elif cluster.machine_rank == 0:
                if last:
                    prepare_to_resume(given, data, last)
                save_config(given, folder / "config.yaml")
            if (cluster.processes or 1) * cluster.machines == 1:
                launch(functools.partial(work.run, cfg), cluster, device)
            else:
                launch(functools.partial(work.run_elsewhere, catalog.datasets_read()), cluster, device)
    except Timeout as error:
        raise DentalError(f"{folder} is in use by another run.") from error
    return work.folder
