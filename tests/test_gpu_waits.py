"""A training step must not make a GPU wait for Python. Needs no GPU."""

import copy

import pytest
import torch
from detectron2.config import instantiate
from fvcore.nn import giou_loss as fvcore_giou_loss

from dental.engine.config import load_config
from dental.engine.loop import build_model
from dental.modeling.proposals import giou_loss
from pretend_gpu import DEVICE, PretendGPU, move, put

SWIN = ["embed_dim=16", "depths=[1,2,1,1]", "num_heads=[1,2,4,8]"]
FAST = ["model.backbone.bottom_up.name=test_convnext"]
DETECTOR_SWIN = [f"+model.backbone.bottom_up.{setting}" for setting in SWIN]
ENCODER = [f"+model.encoder.{setting}" for setting in SWIN]


def model_and_batch(config, labels, settings):
    common = [f"data.train={labels}", "data.size=[128,64]", "data.batch_size=4", "data.workers=0"]
    cfg = load_config(config, [*common, *settings])
    return build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))


def losses_of(model, batch):
    torch.manual_seed(0)
    return model(batch)


@pytest.mark.parametrize(
    ("waits", "work"),
    [
        (1, lambda x: x.sum().item()),
        (1, lambda x: x[x > 0]),
        (1, lambda x: x.nonzero()),
        (1, lambda x: bool(x.any())),
        (1, lambda x: x.cpu().tolist()),
        (1, lambda x: x.new_tensor([1.0])),
        (1, lambda x: torch.ones(2).to(x.device)),
        (0, lambda x: x + torch.ones(4).to(x.device, non_blocking=True)),
        (0, lambda x: x[torch.arange(2, device=x.device)].topk(1)),
    ],
)
def test_the_pretend_gpu_counts_what_cuda_waits_for(waits, work):
    x = put(torch.arange(4.0))
    with PretendGPU() as gpu:
        work(x)
    assert len(gpu.waits) == waits


def test_the_pretend_gpu_refuses_a_tensor_left_on_the_host():
    with PretendGPU(), pytest.raises(RuntimeError, match="mixes"):
        torch.ones(2, device=DEVICE) + torch.ones(2)


@pytest.mark.parametrize(
    ("config", "settings", "most"),
    [
        ("fast/panoramic", FAST, 2),
        ("fast/panoramic", [*FAST, "data.by_tooth=[direct restoration]", "data.out_of_scope=PICTURES"], 2),
        ("swin_cascade/tiny", DETECTOR_SWIN, 4),
        ("pretrain/simmim_tiny", ENCODER, 0),
        ("pretrain/um_mae_tiny", ENCODER, 0),
    ],
)
def test_a_forward_pass_hardly_waits(config, settings, most, phantom_labels):
    settings = [s.replace("PICTURES", str(phantom_labels[1].with_suffix(""))) for s in settings]
    model, batch = model_and_batch(config, phantom_labels[0], settings)
    expected, moved = losses_of(model, batch), move(copy.deepcopy(model))
    with PretendGPU() as gpu:
        losses_of(moved, batch)  # Fills the caches, as a run's first step does.
        gpu.waits.clear()
        losses = losses_of(moved, batch)
    assert len(gpu.waits) <= most, gpu.waits
    assert {n: x.item() for n, x in losses.items()} == pytest.approx(
        {n: x.item() for n, x in expected.items()}
    )


def test_padding_a_batch_changes_no_pictures_result(phantom_labels):
    heads = model_and_batch("fast/panoramic", phantom_labels[0], FAST)[0].roi_heads.eval()
    torch.manual_seed(0)
    features = {f"p{n}": torch.randn(2, 64, 64 // 2**n, 128 // 2**n) for n in range(2, 6)}
    boxes = 30 * torch.rand(2, 5, 4) + torch.tensor([0, 0, 32, 32])
    given, real = (boxes, torch.randn(2, 5), torch.zeros(2, 5)), torch.arange(5) < torch.tensor([[5], [3]])
    together = heads.classify(features, (64, 128), *given, real)
    alone = heads.classify({k: v[1:] for k, v in features.items()}, (64, 128), *(x[1:, :3] for x in given))
    torch.testing.assert_close([x[1:, :3] for x in together], list(alone))


def test_giou_equals_fvcores():
    corners = torch.rand(2, 50, 2, 2, generator=torch.Generator().manual_seed(0))
    a, b = corners.sort(2)[0].flatten(2)
    torch.testing.assert_close(giou_loss(a, b), fvcore_giou_loss(a, b, reduction="sum"))
