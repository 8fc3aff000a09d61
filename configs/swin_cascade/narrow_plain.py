"""The paper's cascade and augmentation, with Detectron2's own heads, scaled down to narrow.py's Swin."""

from ..common.muon import optimizer
from ..common.swin import swin_narrow
from .random import data, dataloader, lr_multiplier, model, test, train

model.backbone.update(bottom_up=swin_narrow, out_channels=48)
model.proposal_generator.anchor_generator.update(
    sizes=[[8, 20], [28, 40], [56, 80], [112, 160], [224, 320]], aspect_ratios=[1.0, 3.0]
)
model.proposal_generator.head.num_anchors = 4
model.proposal_generator.update(pre_nms_topk=(600, 600), post_nms_topk=(200, 150))
model.roi_heads.update(batch_size_per_image=64, positive_fraction=0.5)
model.roi_heads.box_pooler.sampling_ratio = model.roi_heads.mask_pooler.sampling_ratio = 1
model.roi_heads.mask_head.conv_dims = [32] * 3
for head in model.roi_heads.box_heads:
    head.fc_dims = [192] * 2

data.size = (384, 192)
data.batch_size = 4

train.output_dir = "output/swin_cascade/narrow_plain"
train.max_iter = 400

del head, swin_narrow
