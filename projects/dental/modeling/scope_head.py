"""Out-of-distribution detection, learned from unlabelled examples of what to decline."""

from torch import Tensor, nn
from torch.nn import functional as F

from dental.modeling.transfers import constant


class ScopeHead(nn.Module):
    """Tells pictures to decline, such as children's, from the training set, by their most telling places."""

    def __init__(self, channels: int, places: int = 12) -> None:
        super().__init__()
        self.places = places
        self.layers = nn.Sequential(nn.Conv2d(channels, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1))

    def forward(self, features: dict[str, Tensor]) -> Tensor:
        """A logit for each picture."""
        cells = self.layers(features["p4"]).float().flatten(1)
        return cells.topk(min(self.places, int(cells.shape[1])))[0].mean(1)

    def loss(self, features: dict[str, Tensor], out_of_scope: list[bool]) -> Tensor:
        """The rare pictures to decline count double."""
        logits = self(features)
        decline = constant(out_of_scope, logits)
        return 0.3 * F.binary_cross_entropy_with_logits(logits, decline, 1 + decline)
