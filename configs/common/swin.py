"""The Swins that detectors and pre-training share, so that weights pass between them."""

from detectron2.config import LazyCall as L

from dental.modeling.swin import SwinBackbone

# Any other key goes to timm, as in +model.backbone.bottom_up.window_size=12.
swin_b = L(SwinBackbone)(
    name="swin_base_patch4_window7_224.ms_in1k",
    pretrained="${train.pretrained}",
    checkpointing=False,  # Less memory for more time.
    drop_path_rate=0.0,
)

swin_t = L(SwinBackbone)(
    name="swin_tiny_patch4_window7_224.ms_in1k",
    pretrained="${train.pretrained}",
    checkpointing=False,
    drop_path_rate=0.0,
)

# Two for studies on a CPU, whose windows tile 384×192. This one has the first half of Swin-T's blocks.
swin_shallow = L(SwinBackbone)(
    name=swin_t.name, pretrained="${train.pretrained}", first_blocks=6, window_size=6, drop_path_rate=0.0
)

# A third of Swin-T's width. No ImageNet weights fit it.
swin_narrow = L(SwinBackbone)(
    name=swin_t.name,
    embed_dim=32,
    depths=(2, 2, 4, 2),
    num_heads=(1, 2, 4, 8),
    window_size=6,
    drop_path_rate=0.0,
)
