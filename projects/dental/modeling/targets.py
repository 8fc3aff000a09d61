"""What the labels of one picture say, and what they leave open."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from detectron2.structures import Boxes, Instances, pairwise_ioa
from torch import Tensor

from dental.anatomy.classes import describe, fits
from dental.anatomy.notation import PERMANENT
from dental.modeling.transfers import upload

EXCLUDED = -1e4  # A logit that takes no share of a softmax, in any precision.


def is_labelled(name: str, stated: Collection[str]) -> bool:
    """Whether a picture in which all objects of the `stated` classes have labels labels all of this class.

    Labels of `tooth` cover each number, and those of both kinds of restoration cover `restoration`.
    """
    if kinds := describe(name).covers:
        return name in stated or (kinds.intersection(PERMANENT) or kinds).issubset(stated)
    return any(fits(name, general) for general in stated)


def class_fits(classes: Sequence[str]) -> Tensor:
    """[label, answer]: whether the answer satisfies the label, as any number does `tooth`."""
    return torch.tensor([[fits(answer, label) for answer in classes] for label in classes])


@dataclass
class Targets:
    """On the host."""

    objects: Instances  # gt_boxes, gt_classes, gt_masks and gt_outlined.
    ignored: Instances  # Regions that are neither an object nor background for classes of their group.
    labelled: Tensor  # (classes,): every object of these has a label, so the rest of the picture has none.
    satisfies: Tensor  # `class_fits`
    groups: Tensor  # (classes,): 0 for teeth, 1 for the others.

    def in_ignored(self, boxes: Boxes) -> Tensor:
        """(N, 2): whether each box lies mostly in a region that is ignored for each group."""
        inside = pairwise_ioa(self.ignored.gt_boxes, boxes) > 0.5
        group = self.groups[self.ignored.gt_classes, None]
        return torch.stack([(inside & (group == n)).any(0) for n in range(2)], 1)

    def to(self, device: torch.device) -> "Targets":
        tables = (upload(table, device) for table in (self.labelled, self.satisfies, self.groups))
        return Targets(self.objects.to(device), self.ignored.to(device), *tables)


@torch.no_grad()
def labelled_share(logits: Tensor, groups: Tensor, targets: Sequence[Targets]) -> Tensor:
    """If (images, N, classes) logits were an object's of its group, the chance that it would be labelled.

    That is how far the lack of a label counts against it. `groups` is (images, N).
    """
    labelled = upload(torch.stack([target.labelled for target in targets]), logits.device)
    others = upload(targets[0].groups, logits.device) != groups[..., None]
    return (logits.float().masked_fill(others, EXCLUDED).softmax(2) * labelled[:, None]).sum(2)


def class_loss(logits: Tensor, classes: Tensor, satisfies: Tensor) -> Tensor:
    """Summed cross-entropy, in which every answer that satisfies the label is right."""
    logits, wrong = logits.float(), upload(~satisfies[classes], logits.device)
    return (logits.logsumexp(1) - logits.masked_fill(wrong, EXCLUDED).logsumexp(1)).sum()
