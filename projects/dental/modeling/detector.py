"""The meta-architecture that every detector here shares, and its plain-tensor form."""

from typing import Any

import torch
from detectron2.layers import paste_masks_in_image
from detectron2.modeling import GeneralizedRCNN
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torch.nn import functional as F

from dental.modeling.tooth_heads import ToothHeads


class ScopeHead(nn.Module):
    """Tells pictures to decline, such as children's, from the training set, by their most telling places."""

    def __init__(self, channels: int, places: int = 12) -> None:
        super().__init__()
        self.places = places
        self.layers = nn.Sequential(nn.Conv2d(channels, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1))

    def forward(self, features: dict[str, Tensor]) -> Tensor:
        return self.layers(features["p4"]).float().flatten(1).topk(self.places)[0].mean(1)


class ToothRCNN(GeneralizedRCNN):
    """Detectron2's R-CNN, with RoI heads that keep each object's scores for all classes.

    At inference the heads give `pred_boxes`, `class_scores` (N, classes), `pred_masks` (N, 1, rows, columns)
    and, if the masks fill other boxes than `pred_boxes`, `mask_frames`.
    """

    def __init__(self, *, declines: bool = False, **parts: Any) -> None:
        """With `declines`, it also learns which pictures are outside its scope."""
        super().__init__(**parts)
        self.scope_head = ScopeHead(self.backbone.output_shape()["p4"].channels) if declines else None

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """Inputs without `instances` come last in a training batch, and are pictures to decline."""
        if not self.training:
            return self.inference(batched_inputs)
        images = self.preprocess_image(batched_inputs)
        features = self.backbone(images.tensor)
        targets = [x["instances"].to(self.device) for x in batched_inputs if "instances" in x]
        count, losses = len(targets), {}
        if self.scope_head is not None:
            logits = self.scope_head(features)
            decline = (torch.arange(len(logits), device=self.device) >= count).float()
            losses["loss_scope"] = 0.3 * F.binary_cross_entropy_with_logits(logits, decline, 1 + decline)
        if count < len(images):
            images = ImageList(images.tensor[:count], images.image_sizes[:count])
            features = {name: maps[:count] for name, maps in features.items()}
        if not isinstance(self.roi_heads, ToothHeads):  # Detectron2's own heads know nothing of crowds.
            targets = [target[~target.gt_crowd] for target in targets]
        proposals, proposal_losses = self.proposal_generator(images, features, targets)
        return losses | proposal_losses | self.roi_heads(images, features, proposals, targets)[1]

    def inference(self, batched_inputs: list[dict[str, Any]], **options: Any) -> list[Any]:
        """Detectron2's usual output, each object under its likeliest class. Charts use `Network`."""
        results = super().inference(batched_inputs, do_postprocess=False)
        for result in results:
            result.scores, result.pred_classes = result.class_scores.max(1)
        if not options.get("do_postprocess", True):
            return results
        return [
            {"instances": _pasted(result, given)}
            for result, given in zip(results, batched_inputs, strict=True)
        ]


def _pasted(result: Instances, given: dict[str, Any]) -> Instances:
    height, width = given.get("height", result.image_size[0]), given.get("width", result.image_size[1])
    scale = result.scores.new_tensor([width / result.image_size[1], height / result.image_size[0]] * 2)
    frames = result.get_fields().get("mask_frames", result.pred_boxes.tensor) * scale
    pasted = Instances((height, width), scores=result.scores, pred_classes=result.pred_classes)
    pasted.pred_boxes = Boxes(result.pred_boxes.tensor * scale)
    side = max(result.pred_masks.shape[2:])  # Detectron2 pastes only square masks.
    masks = F.interpolate(result.pred_masks, (side, side), mode="bilinear")[:, 0]
    pasted.pred_masks = paste_masks_in_image(masks, frames, (height, width))
    return pasted


class Network(nn.Module):
    """A detector from one (1, C, H, W) picture to the tensors of `inference.detections.OUTPUTS`.

    Evaluation calls it and export traces it, so the two cannot drift apart.
    """

    def __init__(self, detector: ToothRCNN) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        detector = self.detector
        height, width = (int(side) for side in image.shape[2:])
        stride = detector.backbone.size_divisibility
        image = (image - detector.pixel_mean) / detector.pixel_std
        if height % stride or width % stride:
            image = F.pad(image, (0, -width % stride, 0, -height % stride))
        images = ImageList(image, [(height, width)])
        features = detector.backbone(image)
        proposals, _ = detector.proposal_generator(images, features, None)
        found = detector.roi_heads(images, features, proposals, None)[0][0]
        boxes = found.pred_boxes.tensor
        frames = found.mask_frames if found.has("mask_frames") else boxes.clone()
        decline = (
            image.new_zeros(1) if detector.scope_head is None else detector.scope_head(features).sigmoid()
        )
        return boxes, found.class_scores, found.pred_masks[:, 0], frames, decline
