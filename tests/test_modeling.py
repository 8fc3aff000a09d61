import copy

import torch
from torch import nn
from torchvision.ops import roi_align

from dental.engine.checkpoints import read_weights
from dental.engine.config import load_config
from dental.engine.loop import trained_model
from dental.imaging.view import to_view
from dental.labels.load import load_dataset
from dental.modeling.depthwise import DepthwiseConv2d, speed_up_depthwise
from dental.modeling.pooling import pool


def test_the_fast_depthwise_gradient_equals_pytorchs():
    torch.manual_seed(0)
    stock = nn.Conv2d(6, 6, 7, padding=3, groups=6).double()
    fast = copy.deepcopy(stock)
    speed_up_depthwise(fast)
    assert isinstance(fast, DepthwiseConv2d)
    x = torch.randn(3, 6, 5, 11, dtype=torch.double, requires_grad=True)
    gradients = [
        torch.autograd.grad(layer(x).sin().sum(), [x, *layer.parameters()]) for layer in (stock, fast)
    ]
    torch.testing.assert_close(*gradients)


def test_pooling_equals_roi_align_where_bins_are_no_larger_than_cells():
    feature = torch.randn(5, 20, 30, generator=torch.Generator().manual_seed(0))
    boxes = torch.tensor([[10.3, 8.1, 25.0, 38.0], [60.0, 30.5, 70.2, 45.0]])
    expected = roi_align(feature[None], [boxes], (8, 4), 1 / 4, sampling_ratio=1, aligned=True)
    torch.testing.assert_close(pool(feature, boxes, 4, (8, 4)), expected)


def test_a_detector_also_gives_detectron2s_usual_instances(demo):
    content, record = read_weights(demo[0] / "model_final.pth"), load_dataset(demo[1]).records[0]
    model = trained_model(load_config(demo[0] / "config.yaml"), content["model"], "demo")
    image = torch.from_numpy(to_view(record.read().pixels, content["spec"]["size"]))[None]
    with torch.no_grad():
        found = model([{"image": image, "width": record.width, "height": record.height}])[0]["instances"]
    best = found[int(found.scores.argmax())]
    x0, y0, x1, y1 = next(
        a.box for a in record.annotations if a.name == content["spec"]["classes"][best.pred_classes]
    )
    assert best.pred_masks.shape == (1, record.height, record.width)
    assert best.pred_masks[0, int(y0) : int(y1), int(x0) : int(x1)].sum() > 0.8 * best.pred_masks.sum()
