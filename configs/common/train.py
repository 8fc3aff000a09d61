"""The schedule and the optimiser that every config starts from."""

import torch
from detectron2.config import LazyCall as L

from dental.engine.solver import parameter_groups, warmup_cosine
from dental.evaluation.assessment import Assessment

train = dict(
    output_dir="output/run",
    init_checkpoint="",  # A .pth, .safetensors or .onnx file, `shipped` or `shipped-bitewing`.
    for_bitewings=None,  # A config to use instead of this one if the pictures are bitewings.
    keep_classes=True,  # Those of a detector in init_checkpoint, which teaches them where the labels do not.
    keep_declining=True,  # What that detector declines. This freezes the backbone.
    freeze_detector=False,  # Train only its finding head.
    pretrained=True,  # Without init_checkpoint, start the backbone from its ImageNet weights.
    epochs=100,
    max_iter=None,  # Steps; overrides epochs.
    accumulate=1,  # Batches in each step.
    clip=None,  # The largest gradient norm.
    seed=0,
    device="auto",
    precision="auto",
    cpu_processes=1,  # Without a GPU, share the cores among this many processes.
    evaluations=5,  # Spread over the run, the last at its end.
    best_metric="segm/AP",  # Chooses model_best.pth.
    after_evaluation=L(Assessment)(sources="${data.sources.train}", out_of_scope="${data.out_of_scope}"),
    checkpoint_period=250,
    snapshots=[],  # Steps after which the weights are kept, as snapshot_STEP.pth.
    log_period=50,
)

optimizer = L(torch.optim.AdamW)(
    params=L(parameter_groups)(lr="${..lr}", backbone_factor=1.0),
    lr=1e-4,
    betas=(0.9, 0.999),
    weight_decay=0.05,
    fused=True,
)

lr_multiplier = L(warmup_cosine)(warmup=0.05)  # Shares of the run, so they follow its length.
