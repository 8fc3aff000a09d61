"""What each process does: build the model, then train it with Detectron2's hooks, or evaluate it."""

import logging
import math
from pathlib import Path
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.engine import hooks
from detectron2.solver import LRMultiplier
from detectron2.utils import comm
from detectron2.utils.events import JSONWriter
from omegaconf import DictConfig
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from dental.data.checks import CheckedData
from dental.data.sampler import BatchNumbers
from dental.engine.checkpoints import Checkpointer, last_checkpoint
from dental.engine.config import for_checkpoint, with_values
from dental.engine.hooks import Evaluation, PeriodicCheckpointer, Snapshots, Validation, Watch
from dental.engine.launch import choose_device
from dental.engine.logs import Progress, TensorBoard
from dental.engine.migrations import trainer_state_from_version_1
from dental.engine.trainer import Trainer, choose_precision
from dental.errors import DentalError
from dental.evaluation.plots import plot_losses
from dental.modeling.distillation import Distillation
from dental.modeling.fit import check_fit
from dental.modeling.weights import load_initial, read_weights, stored_spec

logger = logging.getLogger(__name__)


def build_model(cfg: DictConfig, pretrained: bool = False) -> Any:
    """The config's model. Without `pretrained` nothing is downloaded, as other weights will follow."""
    torch.manual_seed(cfg.train.seed)
    cfg = with_values(cfg, {"train.pretrained": cfg.train.pretrained and pretrained})
    return instantiate(cfg.model).to(memory_format=torch.channels_last)


def build_optimizer(cfg: DictConfig, model: nn.Module) -> torch.optim.Optimizer:
    return instantiate(with_values(cfg, {"optimizer.params.model": model}).optimizer)


def load_whole(model: nn.Module, source: str | Path) -> dict[str, Any]:
    """Load every weight, and return the rest of the file."""
    content = read_weights(source)
    check_fit(content["model"], model.state_dict(), source)
    model.load_state_dict(content.pop("model"))
    return content


def trained_model(cfg: DictConfig, source: str | Path) -> Any:
    """The model in a checkpoint or an exported file, which `cfg` describes. No labels are read."""
    model = build_model(with_values(for_checkpoint(cfg, source), {"data.train": "", "data.val": ""}))
    load_whole(model, source)
    return model.eval()


def evaluate(cfg: DictConfig, weights: str, folder: Path) -> None:
    logger.info(f"Evaluating {weights}")
    model = build_model(cfg)
    load_whole(model, weights)
    Validation(cfg)(model.to(choose_device(cfg.train.device)), folder)


def starts_from_imagenet(cfg: DictConfig) -> bool:
    """Whether some part of a new run's model gets no weights from train.init_checkpoint."""
    if not (source := cfg.train.init_checkpoint):
        return True
    known = stored_spec(source)
    return "spec" in cfg.data and not (known and known.by_tooth) and bool(instantiate(cfg.data.spec).by_tooth)


def keeping_what_it_knew(model: Any, cfg: DictConfig, data: CheckedData) -> nn.Module:
    """What to train: the model, or if it inherits classes, the model beside the one that it starts from."""
    if not hasattr(model, "spec"):
        return model
    if model.spec.by_tooth and not data.labels_by_tooth:
        model.freeze(model.finding_head)
    if cfg.train.freeze_detector:
        if not data.labels_by_tooth:
            raise DentalError("with train.freeze_detector nothing would learn: no source labels a finding.")
    elif model.spec.declines and not cfg.data.out_of_scope:
        logger.info(
            "The backbone is frozen, to go on declining the same pictures. "
            "With train.keep_declining=false it learns too, which helps new classes."
        )
        model.freeze_scope()
    if not model.spec.inherited:
        return model
    teacher = trained_model(cfg, cfg.train.init_checkpoint).to(model.device)
    if teacher.spec.all_classes != model.spec.inherited:
        raise DentalError(f"{cfg.train.init_checkpoint} is not the model that this run started from.")
    logger.info("The starting model teaches its classes wherever the labels lack them (train.keep_classes).")
    return Distillation(model, teacher)


def train(cfg: DictConfig, data: CheckedData) -> None:
    settings, folder = cfg.train, Path(cfg.train.output_dir)
    device, processes = choose_device(settings.device), comm.get_world_size()
    steps_per_epoch = data.epoch / (cfg.data.batch_size * settings.accumulate)
    steps = settings.max_iter or math.ceil(settings.epochs * steps_per_epoch)
    resumed = last_checkpoint(folder)
    if len(set(comm.all_gather(resumed is None))) > 1:
        raise DentalError(f"to resume, every machine must see the same {folder}.")
    model = build_model(cfg, pretrained=not resumed and starts_from_imagenet(cfg))
    state: dict[str, Any] = load_whole(model, resumed) if resumed else {"iteration": -1}
    if settings.init_checkpoint and not resumed:
        logger.info(f"Starting from {settings.init_checkpoint}")
        load_initial(model, settings.init_checkpoint)
    if (first := state["iteration"] + 1) > steps:
        raise DentalError(f"{folder} has had {first} steps, more than the {steps} now asked for.")

    learner = keeping_what_it_knew(model.to(device), cfg, data)
    optimizer = build_optimizer(cfg, model)
    loader = instantiate(cfg.dataloader.train)
    if isinstance(getattr(loader, "sampler", None), BatchNumbers):
        loader.sampler.start = first * settings.accumulate
    ids = [comm.get_local_rank()] if device == "cuda" else None
    precision = choose_precision(settings.precision, device)
    trainer = Trainer(
        DistributedDataParallel(learner, ids, gradient_as_bucket_view=True) if processes > 1 else learner,
        loader,
        optimizer,
        names={weight: name for name, weight in model.named_parameters()},
        device=device,
        precision=precision,
        accumulate=settings.accumulate,
        clip=settings.clip,
        seed=settings.seed,
    )
    if resumed:
        stored = state.pop("trainer")
        trainer.load_state_dict(
            trainer_state_from_version_1(stored, model) if state["format_version"] == 1 else stored
        )
    digests = {"train_digest": data.train_digest, "val_digest": data.val_digest}
    checkpointer = Checkpointer(model, folder, digests, trainer=trainer)
    for group in optimizer.param_groups:
        group["initial_lr"] = group["lr"]
    schedule = LRMultiplier(optimizer, instantiate(cfg.lr_multiplier), steps, min(first, steps - 1) - 1)
    trainer.register_hooks(
        [
            hooks.LRScheduler(scheduler=schedule),
            Evaluation(cfg, checkpointer, math.ceil(steps / max(1, settings.evaluations))),
            Snapshots(checkpointer, settings.get("snapshots", ())),
            PeriodicCheckpointer(checkpointer, settings.checkpoint_period),
        ]
    )
    if comm.is_main_process():
        writers = [
            Progress(first, steps, steps_per_epoch),
            JSONWriter(str(folder / "metrics.json")),
            TensorBoard(folder),
        ]
        trainer.register_hooks(
            [Watch(model, settings.log_period, device), hooks.PeriodicWriter(writers, settings.log_period)]
        )
    logger.info(
        f"Training on {data.epoch} radiographs for {steps} steps{f', from {first}' * bool(first)}: "
        f"{processes} × {device}, {str(precision).removeprefix('torch.')}, into {folder}"
    )
    trainer.train(first, steps)
    if comm.is_main_process():
        plot_losses(folder / "metrics.json", folder / "losses.png")
