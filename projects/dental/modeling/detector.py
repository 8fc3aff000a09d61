"""The meta-architecture that every detector here shares, and its plain-tensor form."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
import torch
from detectron2.modeling import GeneralizedRCNN
from detectron2.structures import Boxes, ImageList, Instances
from detectron2.utils.events import EventStorage, get_event_storage
from torch import Tensor, nn
from torch.nn import functional as F

from dental.anatomy.chart import Finding
from dental.anatomy.classes import fits
from dental.charting.pipeline import predict
from dental.charting.spec import Spec
from dental.modeling.finding_head import FindingHead
from dental.modeling.inputs import prepared, to_radiograph
from dental.modeling.scope_head import ScopeHead
from dental.modeling.targets import Targets, class_fits, is_labelled
from dental.modeling.transfers import upload


def _event_storage() -> AbstractContextManager[Any]:
    """Detectron2's heads log to one, which only its trainers provide."""
    try:
        return nullcontext(get_event_storage())
    except AssertionError:
        return EventStorage()


class ToothRCNN(GeneralizedRCNN):
    """Detectron2's R-CNN, with RoI heads that keep each object's scores for all classes.

    It takes the output of the project's mappers or of Detectron2's own, and brings pictures to its own size.
    The proposal generator and the RoI heads are trained on a list of `Targets`. At inference the heads give
    `pred_boxes`, `class_scores` (N, classes), `pred_masks` (N, 1, rows, columns) and, if the masks fill other
    boxes than `pred_boxes`, `mask_frames`.
    """

    def __init__(
        self,
        *,
        spec: Spec,
        thing_classes: Sequence[str | None] | None = None,
        pretrained: bool = False,
        freeze_detector: bool = False,
        **parts: Any,
    ) -> None:
        """`thing_classes` names the class ids of Detectron2's own mapper and evaluators.

        With `pretrained`, a finding head starts from ImageNet. With `freeze_detector`, only it learns.
        """
        super().__init__(**parts)
        self.spec, self.thing_classes = spec, list(thing_classes or spec.classes)
        shapes = self.backbone.output_shape()
        self.scope_head = ScopeHead(shapes["p4"].channels) if spec.declines else None
        self.finding_head = FindingHead(len(spec.by_tooth), pretrained) if spec.by_tooth else None
        self.satisfies = class_fits(spec.classes)
        self.groups = (torch.arange(len(spec.classes)) >= spec.num_teeth).long()
        self.frozen: list[nn.Module] = []
        if freeze_detector:
            self.freeze(*(part for part in self.children() if part is not self.finding_head))

    def freeze(self, *modules: nn.Module) -> None:
        self.frozen += [module.requires_grad_(False) for module in modules]
        self.train(self.training)

    def learns(self, module: nn.Module | None) -> bool:
        return module is not None and module not in self.frozen

    def freeze_scope(self) -> None:
        """Fix every weight that the scope head's answer depends on, so the same pictures stay declined."""
        assert self.scope_head is not None
        training, weights = self.training, [weight for weight in self.parameters() if weight.requires_grad]
        picture = torch.zeros(1, 1 + bool(self.spec.enhancement), 64, 64, device=self.device)
        gradients = torch.autograd.grad(
            self.scope_head(self.eval().backbone(picture)), weights, allow_unused=True
        )
        read = {weight for weight, gradient in zip(weights, gradients, strict=True) if gradient is not None}
        self.train(training)
        self.freeze(*(m for m in self.modules() if (own := set(m.parameters())) and own <= read))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def normalised(self, pictures: Tensor) -> ImageList:
        """From (N, C, H, W) in 0..1."""
        count, _, height, width = (int(side) for side in pictures.shape)
        pictures, stride = (pictures - self.pixel_mean) / self.pixel_std, self.backbone.size_divisibility
        if height % stride or width % stride:
            pictures = F.pad(pictures, (0, -width % stride, 0, -height % stride))
        return ImageList(pictures, [(height, width)] * count)

    def targets(self, given: dict[str, Any]) -> Targets:
        names = given["labelled_classes"]
        labelled = [is_labelled(name, names) for name in self.spec.classes]
        return Targets(
            given["instances"], given["ignored"], torch.tensor(labelled), self.satisfies, self.groups
        )

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """In training, an input marked `out_of_scope` has no labels, and is an example of what to decline."""
        if not self.training:
            return self.inference(batched_inputs)
        losses = self.detector_losses(batched_inputs) if self.learns(self.roi_heads) else {}
        if self.finding_head is not None and self.learns(self.finding_head):
            losses |= self.finding_head.losses(
                [x["tooth_crops"] for x in batched_inputs if "tooth_crops" in x]
            )
        return losses

    def detector_losses(self, batched_inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        inputs = [prepared(given, self.spec, self.thing_classes) for given in batched_inputs]
        inputs.sort(key=lambda given: given.get("out_of_scope", False))
        out_of_scope = [given.get("out_of_scope", False) for given in inputs]
        images = self.normalised(torch.stack([upload(given["image"], self.device) for given in inputs]) / 255)
        features, losses = self.backbone(images.tensor), {}
        if self.scope_head is not None and self.learns(self.scope_head):
            losses["loss_scope"] = self.scope_head.loss(features, out_of_scope)
        if (count := out_of_scope.count(False)) < len(inputs):
            images = ImageList(images.tensor[:count], images.image_sizes[:count])
            features = {name: maps[:count] for name, maps in features.items()}
        targets = [self.targets(given) for given in inputs[:count]]
        with _event_storage():
            proposals, proposal_losses = self.proposal_generator(images, features, targets)
            losses |= proposal_losses | self.roi_heads(images, features, proposals, targets)[1]
        return losses

    def detect(self, picture: Tensor) -> tuple[Tensor, ...]:
        """From one (1, C, H, W) picture in 0..1 to the tensors of `charting.detections.OUTPUTS`."""
        images = self.normalised(picture)
        features = self.backbone(images.tensor)
        proposals, _ = self.proposal_generator(images, features, None)
        found = self.roi_heads(images, features, proposals, None)[0][0]
        boxes = found.pred_boxes.tensor
        frames = found.mask_frames if found.has("mask_frames") else boxes.clone()
        decline = picture.new_zeros(1) if self.scope_head is None else self.scope_head(features).sigmoid()
        return boxes, found.class_scores, found.pred_masks[:, 0], frames, decline

    @torch.no_grad()
    def run(self, picture: np.ndarray) -> list[np.ndarray]:
        """`detect` as ONNX Runtime would run it."""
        return [
            output.float().cpu().numpy() for output in self.detect(torch.from_numpy(picture).to(self.device))
        ]

    def read_teeth(self, crops: Tensor) -> tuple[Tensor, ...]:
        """From tooth crops to the tensors of `charting.findings.OUTPUTS`."""
        assert self.finding_head is not None
        return tuple(logits.sigmoid() for logits in self.finding_head(crops))

    @torch.no_grad()
    def run_crops(self, crops: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self.read_teeth(torch.from_numpy(crops).to(self.device))]

    def inference(self, batched_inputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """For each input, at its `width` and `height`:

        instances: Detectron2's usual output, from one pass, each object under its likeliest class.
        raw: the same as a list of `Finding`, with the classes that `thing_classes` lacks.
        chart, runners_up: what `dental predict` gives, and the less likely readings.
        """
        outputs = []
        for picture in map(to_radiograph, batched_inputs):
            found = predict(self.run, self.spec, picture, self.run_crops, raw=True)
            outputs.append(
                {"instances": self.to_instances(found.raw, picture.width, picture.height), **found._asdict()}
            )
        return outputs

    def class_id(self, name: str) -> int | None:
        if name in self.thing_classes:
            return self.thing_classes.index(name)
        return next((n for n, thing in enumerate(self.thing_classes) if thing and fits(name, thing)), None)

    def to_instances(self, findings: Sequence[Finding], width: int, height: int) -> Instances:
        known = [found for found in findings if self.class_id(found.name) is not None]
        masks = np.zeros((len(known), height, width), bool)  # Costs memory only where it is written.
        for mask, found in zip(masks, known, strict=True):
            mask[found.mask.window] = found.mask.pixels
        return Instances(
            (height, width),
            pred_boxes=Boxes(torch.tensor([found.box for found in known])),
            scores=torch.tensor([found.score for found in known]),
            pred_classes=torch.tensor([self.class_id(found.name) for found in known], dtype=torch.int64),
            pred_masks=torch.from_numpy(masks),
        )


class Network(nn.Module):
    """One of a detector's methods, for export to trace."""

    def __init__(self, detector: ToothRCNN, method: str = "detect") -> None:
        super().__init__()
        self.detector, self.method = detector, method

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return getattr(self.detector, self.method)(image)
