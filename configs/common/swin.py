"""The two Swins that detectors and pre-training share, so that weights pass between them."""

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
