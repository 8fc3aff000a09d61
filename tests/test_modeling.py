import copy

import pytest
import timm
import torch
from omegaconf import ListConfig
from torch import nn
from torchvision.ops import roi_align

from dental.modeling.backbone import TimmBackbone
from dental.modeling.depthwise import DepthwiseConv2d, speed_up_depthwise
from dental.modeling.pooling import pool
from dental.modeling.swin import AnySizeBlock, SwinBackbone


def test_the_fast_depthwise_gradient_equals_pytorchs():
    torch.manual_seed(0)
    stock = nn.Conv2d(6, 6, 7, padding=3, groups=6).double()
    fast = DepthwiseConv2d(copy.deepcopy(stock))
    x = torch.randn(3, 6, 5, 11, dtype=torch.double, requires_grad=True)
    gradients = [
        torch.autograd.grad(layer(x).sin().sum(), [x, *layer.parameters()]) for layer in (stock, fast)
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("backbone", "name", "options"),
    [
        (TimmBackbone, "test_convnext", dict(features_only=True)),
        (SwinBackbone, "swin_tiny_patch4_window7_224", dict(num_classes=0)),
    ],
)
def test_replaced_layers_keep_timms_names_order_and_random_numbers(backbone, name, options):
    small = dict(embed_dim=6, depths=(2, 1, 1, 1)) if backbone is SwinBackbone else {}
    torch.manual_seed(0)
    theirs, next_draw = timm.create_model(name, in_chans=1, **options, **small).state_dict(), torch.rand(1)
    torch.manual_seed(0)
    ours = backbone(name, **small).net
    assert torch.rand(1) == next_draw
    assert any(isinstance(layer, DepthwiseConv2d | AnySizeBlock) for layer in ours.modules())
    assert list(ours.state_dict()) == list(theirs)
    torch.testing.assert_close(ours.state_dict(), theirs, atol=0, rtol=0)


def test_only_size_keeping_depthwise_convolutions_are_replaced():
    others = [dict(groups=1), dict(stride=2), dict(padding=0), dict(bias=False), dict(padding_mode="reflect")]
    layers = nn.Sequential(*(nn.Conv2d(4, 4, 7, **dict(padding=3, groups=4) | o) for o in [{}, *others]))
    speed_up_depthwise(nn.Sequential(layers))
    assert [type(layer) for layer in layers] == [DepthwiseConv2d] + [nn.Conv2d] * len(others)


def test_backbones_name_the_parameters_that_timm_spares_from_decay():
    small = dict(embed_dim=6, depths=(1, 1, 1, 1))
    for backbone, stage in ((SwinBackbone, "layers."), (TimmBackbone, "layers_")):
        model = backbone("swin_tiny_patch4_window7_224", **small)
        tables = {f"net.{stage}{n}.blocks.0.attn.relative_position_bias_table" for n in range(4)}
        assert model.no_weight_decay() == tables <= dict(model.named_parameters()).keys()
    hiera = TimmBackbone("hiera_tiny_224", embed_dim=8, stages=(1, 1, 1, 1))
    assert hiera.no_weight_decay() == {"net.model.pos_embed"}
    assert TimmBackbone("test_convnext").no_weight_decay() == set()


def test_a_configs_lists_reach_timm():
    model = TimmBackbone("test_convnext", depths=ListConfig([1, 1, 2, 1]), dims=ListConfig([4, 8, 8, 16]))
    assert [shape.channels for shape in model.output_shape().values()] == [4, 8, 8, 16]


def test_pooling_equals_roi_align_where_bins_are_no_larger_than_cells():
    feature = torch.randn(5, 20, 30, generator=torch.Generator().manual_seed(0))
    boxes = torch.tensor([[10.3, 8.1, 25.0, 38.0], [60.0, 30.5, 70.2, 45.0]])
    expected = roi_align(feature[None], [boxes], (8, 4), 1 / 4, sampling_ratio=1, aligned=True)
    torch.testing.assert_close(pool(feature[None], boxes[None], 4, (8, 4)), expected)
