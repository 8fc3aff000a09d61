"""Each module against a literal writing of its equation."""

import math

import cv2
import numpy as np
import pytest
import torch

from dental.data.geometry import Mirror, Reframe
from dental.data.phantoms import draw_phantom
from dental.data.sample import Sample, Shape
from dental.imaging.enhance import enhance, wide_blur
from dental.imaging.masks import Patch
from dental.imaging.view import to_channels, to_view
from dental.modeling.dual_attention import ChannelAttention, DualAttention, PositionAttention

CONSTANTS = dict(eta=4.0, theta=-4.0, beta=128.0, delta=1 / 30)


def maps(channels=6, height=5, width=4):
    torch.manual_seed(0)
    return torch.randn(2, 2, channels, height, width, dtype=torch.float64)


def scrambled(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return module.double().requires_grad_(False)


def convolved(picture, kernel, border):
    padded, side = np.pad(picture, len(kernel) // 2, border), len(kernel)
    rows, columns = picture.shape
    return np.array(
        [[(padded[y : y + side, x : x + side] * kernel).sum() for x in range(columns)] for y in range(rows)]
    )


def eq_3(module, original, enhanced, sources):
    """For one image. Each position y sums over the positions x of `sources`."""
    f = [module.query(vector) for vector in enhanced.flatten(1).T]
    g, o = ([layer(vector) for vector in sources.flatten(1).T] for layer in (module.key, module.value))
    q = original.flatten(1).clone()
    for y in range(len(f)):
        m = [math.exp(g[x] @ f[y]) for x in range(len(g))]
        q[:, y] += module.gate * sum(m[x] / sum(m) * o[x] for x in range(len(g)))
    return q.view_as(original)


def eq_5(module, original, enhanced, rescaled):
    channels, q = len(enhanced), original.clone()
    scale = math.log(channels) / (sum((p * p).sum() for p in enhanced) / channels) if rescaled else 1
    for y in range(channels):
        t = [math.exp(scale * (enhanced[x] * enhanced[y]).sum()) for x in range(channels)]
        q[y] += module.gate * sum(t[x] / sum(t) * enhanced[x] for x in range(channels))
    return q


@pytest.mark.parametrize("constants", [CONSTANTS, dict(eta=1.5, theta=-1.0, beta=40.0, delta=0.14)])
def test_enhancement_is_eq_1(constants):
    image = to_view(draw_phantom(np.random.default_rng(0))[0], (64, 48))
    sigma = constants["delta"] * 64
    offsets = np.arange(-int(4 * sigma), int(4 * sigma) + 1)
    gaussian = np.exp(-(offsets[:, None] ** 2 + offsets**2) / (2 * sigma**2))
    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    expected = (
        constants["eta"] * image
        + constants["theta"] * convolved(image, gaussian / gaussian.sum(), "symmetric")
        + np.hypot(convolved(image, sobel, "reflect"), convolved(image, sobel.T, "reflect"))
        + constants["beta"] / 255
    )
    assert np.abs(enhance(image, **constants) - expected.clip(0, 1)).max() < 1 / 255


@pytest.mark.parametrize("size", [(512, 512), (801, 603)])
def test_the_reduced_blur_is_within_half_a_grey_level(size):
    image, sigma = to_view(draw_phantom(np.random.default_rng(0))[0], size), size[0] / 30
    exact = cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    assert np.abs(wide_blur(image, sigma) - exact).max() < 0.5 / 255


@pytest.mark.parametrize("seed", range(4))
def test_enhanced_edges_follow_the_masks_through_augmentation(seed):
    image = np.zeros((120, 160), np.float32)
    image[35:85, 35:65] = 1
    sample = Sample(image, [Shape("16", Patch(35, 35, np.ones((50, 30), np.float32)))])
    rng = np.random.default_rng(seed)
    for augment in (Mirror(seed % 2), Reframe((128, 96), zoom=(1.0, 1.2), shift=0.08, rotation=10.0)):
        sample = augment(sample, rng)
    sobel_alone = dict(eta=0.0, theta=0.0, beta=0.0, delta=1 / 30)
    mask = (sample.shapes[0].mask.within((0, 0, 128, 96)) > 0.5).astype(np.uint8)
    rim, near = (cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((n, n))) > 0 for n in (3, 5))
    edges = to_channels(sample.image, sobel_alone)[1] > 0.5
    assert rim.any() and edges[rim].mean() > 0.95 and not edges[~near].any()


@pytest.mark.parametrize("grid", [None, 5])
def test_unpooled_position_attention_is_eq_2_and_3(grid):
    (original, enhanced), module = maps(), scrambled(PositionAttention(6, grid))
    expected = torch.stack([eq_3(module, *one) for one in zip(original, enhanced, enhanced, strict=True)])
    torch.testing.assert_close(module(original, enhanced), expected)


def test_pooled_position_attention_attends_to_the_means_of_cells():
    (original, enhanced), module = maps(), scrambled(PositionAttention(6, grid=2))
    cells = [enhanced[0, :, y : y + 3, x : x + 2].mean((1, 2)) for y in (0, 3) for x in (0, 2)]
    expected = eq_3(module, original[0], enhanced[0], torch.stack(cells, 1))
    torch.testing.assert_close(module(original, enhanced)[0], expected)


def test_the_inspected_position_map_is_the_one_in_use():
    (_, enhanced), module = maps(), scrambled(PositionAttention(6, grid=2))
    values = module.value(module.sources(enhanced).flatten(2).transpose(1, 2))
    torch.testing.assert_close(module.attention(enhanced) @ values, module.attended(enhanced))


@pytest.mark.parametrize("rescaled", [True, False])
def test_channel_attention_is_eq_4_and_5(rescaled):
    (original, enhanced), module = maps(), scrambled(ChannelAttention(6, rescaled=rescaled))
    expected = torch.stack([eq_5(module, *one, rescaled) for one in zip(original, enhanced, strict=True)])
    torch.testing.assert_close(module(original, enhanced), expected, atol=1e-5, rtol=0)


def test_eq_4_as_printed_mixes_no_channels_and_does_not_overflow():
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.float16):
        attention = ChannelAttention(32, rescaled=False).attention(30 * torch.randn(1, 32, 64, 64).half())
    assert torch.equal(attention[0], torch.eye(32))


@pytest.mark.parametrize(("channels", "side", "level"), [(256, 128, 30.0), (256, 8, 1.0), (32, 24, 0.01)])
def test_channel_attention_is_neither_the_identity_nor_a_mean(channels, side, level):
    torch.manual_seed(0)
    attention = ChannelAttention(channels).attention(level * torch.randn(1, channels, side, side))
    assert 0.3 < attention[0].diagonal().mean() < 0.7


def test_fusion_is_the_weighted_sum_of_both_convolved_attentions():
    (original, enhanced), fusion = maps(), scrambled(DualAttention(6, grid=None))
    by_position = fusion.position_conv(eq_3(fusion.position, original[0], enhanced[0], enhanced[0]))
    by_channel = fusion.channel_conv(eq_5(fusion.channel, original[0], enhanced[0], True))
    expected = fusion.weights[0] * by_position + fusion.weights[1] * by_channel
    torch.testing.assert_close(fusion(original, enhanced)[0], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", [PositionAttention, ChannelAttention, DualAttention])
def test_closed_gates_return_the_original(kind):
    original, enhanced = maps()
    assert torch.equal(kind(6).double()(original, enhanced), original)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("level", [0.0, 40.0])
def test_fusion_is_finite_in_half_precision(dtype, level):
    original, enhanced = (level * maps(16, 48, 48).abs()).to(dtype)  # Unscaled energies would pass 10⁶.
    fusion = DualAttention(16, initial_gate=1.0)
    with torch.autocast("cpu", dtype):
        fused = fusion(original, enhanced.requires_grad_())
    fused.float().mean().backward()
    assert fused.dtype == dtype
    assert all(x.isfinite().all() for x in (fused, enhanced.grad, *(p.grad for p in fusion.parameters())))
