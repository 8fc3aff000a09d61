"""A detector's loaders and evaluator. They read their settings from `data`."""

from detectron2.config import LazyCall as L

from dental.data.catalog import training_sets
from dental.data.checks import check_labels
from dental.data.loader import build_test_loader, build_train_loader
from dental.data.mapper import TrainingMapper
from dental.data.tooth_crops import ToothCrops
from dental.evaluation.evaluator import build_evaluator

dataloader = dict(
    train=L(build_train_loader)(
        sets=L(training_sets)(sources="${data.sources.train}", spec="${data.spec}"),
        mapper=L(TrainingMapper)(
            size="${data.size}",
            augmentations="${data.augmentations}",
            spec="${data.spec}",
            tooth_crops=L(ToothCrops)(count=6),
            cache_mb=400,
            crops_only="${train.freeze_detector}",
        ),
        total_batch_size="${data.batch_size}",
        seed="${train.seed}",
        num_workers="${data.workers}",
        out_of_scope="${data.out_of_scope}",
        out_of_scope_period="${data.out_of_scope_period}",
    ),
    test=L(build_test_loader)(sources="${data.sources.val}", spec="${data.spec}"),
    evaluator=L(build_evaluator)(sources="${data.sources.val}", spec="${data.spec}"),
    # Run once before training or evaluation.
    check=L(check_labels)(
        train="${data.sources.train}",
        val="${data.sources.val}",
        spec="${data.spec}",
        out_of_scope="${data.out_of_scope}",
        crops_only="${train.freeze_detector}",
    ),
)
