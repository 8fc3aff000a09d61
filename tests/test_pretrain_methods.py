"""What each method hides, what its encoder sees, and what its loss covers."""

import pytest
import torch
from torch.nn import functional as F

from dental.engine.config import load_config
from dental.engine.loop import build_model, build_optimizer
from dental.errors import DentalError
from dental.modeling.swin import SwinBackbone
from dental.pretrain.simmim import SimMIM
from dental.pretrain.um_mae import UMMAE, compact, sample_uniformly

SIZE = 320, 128


def small(method, size=SIZE, **options):
    torch.manual_seed(0)
    swin = SwinBackbone("swin_tiny_patch4_window7_224", embed_dim=8, depths=[2] * 4, num_heads=[1, 2, 2, 4])
    decoder = dict(decoder_width=32) if method is UMMAE else {}
    return method(encoder=swin, size=size, **decoder | options).eval()


def pictures(size=SIZE):
    return torch.randn(2, 1, size[1], size[0], generator=torch.Generator().manual_seed(1))


def reconstruct(model, images, seed=0):
    return model.reconstruct(images, torch.Generator().manual_seed(seed))


def cells(pixels, side):
    """The share of each cell that a mask covers."""
    return F.avg_pool2d(pixels.float(), side)


@pytest.mark.parametrize(("method", "options"), [(SimMIM, {}), (UMMAE, {}), (UMMAE, dict(patch=8))])
def test_exactly_the_visible_pixels_influence_the_encoder(method, options):
    model, images, encoded = small(method, **options), pictures().requires_grad_(), []
    model.encoder.net.norm.register_forward_hook(lambda module, inputs, output: encoded.append(output))
    visible = reconstruct(model, images).visible
    reconstruct(model, torch.where(visible, images, 100 * images.flip(3)))
    assert torch.equal(*encoded)
    (gradient,) = torch.autograd.grad((encoded[0] * torch.randn_like(encoded[0])).sum(), images)
    assert torch.equal(cells(gradient != 0, 4) > 0, cells(visible, 4) > 0)


@pytest.mark.parametrize("cell", [16, 32])
def test_simmim_hides_a_fifth_of_whole_cells_and_scores_only_those(cell):
    images = pictures()
    result = reconstruct(small(SimMIM, cell=cell), images)
    hidden = cells(result.scored, cell)
    assert set(hidden.unique().tolist()) == {0, 1}
    assert hidden.mean((1, 2, 3)).tolist() == pytest.approx([0.2, 0.2])
    assert not torch.equal(hidden[0], hidden[1])
    assert torch.equal(result.scored, ~result.visible)
    torch.testing.assert_close(result.loss, F.l1_loss(result.pixels[result.scored], images[result.scored]))


def test_um_mae_keeps_one_patch_of_each_group_and_packs_them_in_order():
    images, kept = pictures(), sample_uniformly(2, (4, 10), None)
    assert (cells(kept, 2) == 0.25).all()
    assert all(kept[:, y::2, x::2].any() for y in (0, 1) for x in (0, 1))
    packed = compact(F.pixel_unshuffle(images, 16), kept)
    assert packed.shape == (2, 1, 64, 160)
    patches, places = (x[:, 0].unfold(1, 16, 16).unfold(2, 16, 16) for x in (images, packed))
    for image, row, column in kept.nonzero():
        assert torch.equal(places[image, row // 2, column // 2], patches[image, row, column])


@pytest.mark.parametrize("normalise", [True, False])
def test_um_mae_scores_the_dropped_patches_but_not_the_secondary_mask(normalise):
    images = pictures() * torch.linspace(0.5, 3, SIZE[0])
    result = reconstruct(small(UMMAE, normalise_targets=normalise), images)
    assert (cells(result.scored, 32) == 0.75).all()
    assert not (result.scored & result.visible).any()
    assert result.visible.float().mean((1, 2, 3)).tolist() == [0.25 * 0.75] * 2
    errors = cells((result.pixels - images).square(), 16)
    if normalise:
        errors = errors / F.pixel_unshuffle(images, 16).var(1, keepdim=True)
    torch.testing.assert_close(result.loss, errors[cells(result.scored, 16) == 1].mean())


@pytest.mark.parametrize(("patch", "window"), [(16, None), (8, 4)])
def test_um_mae_decodes_each_kept_patch_at_its_own_place(patch, window):
    decoder, across = small(UMMAE, patch=patch, decoder_window=window).decoder, 64 // patch
    decoder.blocks = torch.nn.Identity()  # Nothing then moves between patches.
    encoded, kept = (
        torch.randn(1, 2, 5, 64, requires_grad=True),
        sample_uniformly(1, (across, 5 * across // 2), None),
    )
    output = decoder(encoded, kept)
    for row, column in torch.cartesian_prod(torch.arange(2 * across), torch.arange(20)).tolist():
        (gradient,) = torch.autograd.grad(output[0, 0, row, column], encoded, retain_graph=True)
        assert gradient[0].any(2).nonzero().tolist() == [[row // across, column // across]] * int(
            kept[0, row, column]
        )


def test_um_maes_short_schedule_learns_from_what_it_sees():
    """Each picture is a smooth field of its own, so nothing can be learned from position alone."""
    model = small(UMMAE, (128, 64), patch=8, decoder_window=4, normalise_targets=False).train()
    optimizer, losses = torch.optim.AdamW(model.parameters(), 2e-3), []
    for _ in range(60):
        images = F.interpolate(torch.randn(4, 1, 2, 3), (64, 128), mode="bilinear")
        loss = model.reconstruct(images).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item() / images.square().mean().item())
    assert sum(losses[-10:]) / 10 < 0.75


def test_a_shallow_swin_is_the_start_of_the_whole_one():
    name, shape = "swin_tiny_patch4_window7_224", dict(embed_dim=8, num_heads=[1, 2, 2, 4])
    whole, shallow = SwinBackbone(name, **shape).eval(), SwinBackbone(name, first_blocks=6, **shape).eval()
    assert not shallow.load_state_dict(whole.state_dict(), strict=False).missing_keys
    assert [len(stage.blocks) for stage in shallow.net.layers] == [2, 2, 2, 0]
    assert torch.equal(whole(pictures())["c3"], shallow(pictures())["c3"])


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (SimMIM, dict(size=(800, 600)), r"data.size=\[800,608\]"),
        (UMMAE, dict(size=(800, 600)), r"data.size=\[832,640\]"),
        (SimMIM, dict(cell=48), "divide by 96"),
        (SimMIM, dict(cell=10), "model.cell is 10"),
        (SimMIM, dict(mask_ratio=0), "model.mask_ratio is 0"),
        (SimMIM, dict(mask_ratio=20), "model.mask_ratio is 20"),
        (UMMAE, dict(mask_ratio=1), "model.mask_ratio is 1"),
        (UMMAE, dict(patch=12), "model.patch is 12"),
        (UMMAE, dict(decoder_width=50), "model.decoder_width"),
    ],
)
def test_what_cannot_be_masked_is_refused(method, options, message):
    with pytest.raises(DentalError, match=message):
        small(method, **options)


@pytest.mark.parametrize("name", ["simmim", "um_mae"])
def test_swin_b_takes_a_real_step(name):
    cfg = load_config(f"pretrain/{name}", ["data.size=[128,64]"])
    model = build_model(cfg)
    optimizer, before = build_optimizer(cfg, model), model.mask_token.clone()
    model([{"image": torch.rand(1, 64, 128)}])["loss_reconstruction"].backward()
    optimizer.step()
    assert model.mask_token.grad.any() and model.encoder.net.num_features == 1024
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert not torch.equal(before, model.mask_token)
