"""A larger, slower model that labels the teeth on which `fast/shipped` trains. It is not shipped."""

from .panoramic import data, dataloader, lr_multiplier, model, optimizer, test, train

# The second source shows it other clinics, and implants and pontics, which are not teeth.
data.train = ["ufba425_train", dict(path="findings_train", weight=0.5, labels=["teeth", "implant", "pontic"])]
data.val = "ufba425_val"

model.backbone.bottom_up.update(name="convnext_tiny.in12k_ft_in1k", drop_path_rate=0.1)
model.backbone.out_channels = 96
optimizer.lr = 2e-3
optimizer.params.backbone_factor = 0.25

train.output_dir = "output/teacher"
train.epochs = 12
train.evaluations = 1
