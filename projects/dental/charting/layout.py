"""How a radiograph lies in its file: within margins, turned, as a negative, or cut to a part of the mouth.

Networks see it upright and trimmed, in training and in prediction. Charts are given in the file's own pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from dental.anatomy.chart import Chart, Finding
from dental.charting.runtime import Runner, open_session, session_runner
from dental.charting.spec import MODELS, Spec
from dental.imaging.margins import content_box
from dental.imaging.masks import Patch
from dental.imaging.orientation import as_turns
from dental.imaging.read import Radiograph
from dental.imaging.view import Size, to_view

NETWORK = MODELS / "layout.onnx"  # From tools/train_layout.py.
SIDE = 96  # Of its square input.
# A panoramic or a bitewing that is turned or a negative counts as other.
KINDS = ("other", "panoramic", "bitewing", "periapical")
LIKELY, SURE, CERTAIN = 0.5, 2.2, 7.0  # Log-odds. Only the last spares it the other seven views.
LEAST_CUT = 0.24  # Machines frame the jaws differently. A side that lacks more than this share was cut off.
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Layout:
    field: tuple[int, int, int, int]  # The radiograph within its file.
    turns: int = 0  # Quarter turns anticlockwise that make it upright.
    mirrored: bool = False  # After those, its sides are still swapped. Only a DICOM header can say so.
    negative: bool = False
    part: Box = (0, 0, 1, 1)  # What it shows of a whole panoramic, as shares.
    kind: str = "other"  # What it is taken for.
    upside_down: bool = False  # And no header said so, which leaves its sides in doubt.
    jaws_in_doubt: bool = False  # A bitewing that may still be upside down.

    @classmethod
    def stated(cls, picture: Radiograph) -> "Layout":
        """What its file says."""
        x0, y0, x1, y1 = picture.field.tolist()
        return cls((x0, y0, x1, y1), *as_turns(picture.orientation if picture.as_stored else 1))

    @property
    def size(self) -> Size:
        """Of the upright radiograph."""
        width, height = self.field[2] - self.field[0], self.field[3] - self.field[1]
        return (height, width) if self.turns % 2 else (width, height)

    def upright_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return np.rot90(pixels, self.turns)[:, :: -1 if self.mirrored else 1]

    def upright(self, picture: Radiograph) -> Radiograph:
        pixels = self.upright_pixels(picture.within(self.field))
        if self.negative:
            pixels = pixels.max() - pixels
        extent = np.divide(self.size, np.subtract(self.part[2:], self.part[:2]))
        (x, y), (width, height) = -extent * self.part[:2], extent
        whole = None if self.part == (0, 0, 1, 1) else (x, y, x + width, y + height)
        return Radiograph(np.ascontiguousarray(pixels), *self.size, picture.colour, whole=whole)

    def _flipped(self, box: Sequence[float]) -> Box:
        x0, y0, x1, y1 = box
        return (self.size[0] - x1, y0, self.size[0] - x0, y1) if self.mirrored else (x0, y0, x1, y1)

    def upright_box(self, box: Sequence[float]) -> Box:
        inner = np.subtract(box, self.field[:2] * 2).tolist()
        return self._flipped(_turned(inner, self.size[:: -1 if self.turns % 2 else 1], self.turns))

    def upright_mask(self, mask: Patch) -> Patch:
        x, y, _, _ = self.upright_box(mask.box)
        return Patch(int(x), int(y), np.ascontiguousarray(self.upright_pixels(mask.pixels)))

    def upright_chart(self, chart: Chart) -> Chart:
        return replace(
            _moved(chart, self.size, self.upright_box, self.upright_mask), turned=0, mirrored=False
        )

    def stored_box(self, box: Sequence[float]) -> Box:
        x0, y0, x1, y1 = _turned(self._flipped(box), self.size, -self.turns)
        return x0 + self.field[0], y0 + self.field[1], x1 + self.field[0], y1 + self.field[1]

    def stored_mask(self, mask: Patch) -> Patch:
        x, y, _, _ = self.stored_box(mask.box)
        pixels = np.rot90(mask.pixels[:, :: -1 if self.mirrored else 1], -self.turns)
        return Patch(int(x), int(y), np.ascontiguousarray(pixels))

    def stored(self, found: Finding) -> Finding:
        return _moved_finding(found, self.stored_box, self.stored_mask)

    def stored_chart(self, chart: Chart, size: Size) -> Chart:
        """An upright radiograph's chart, in the pixels of its file, which has this size."""
        chart = _moved(chart, size, self.stored_box, self.stored_mask)
        return replace(chart, turned=-self.turns % 4 * 90, mirrored=self.mirrored, negative=self.negative)


def _moved_finding(found: Finding, box: Callable[[Box], Box], mask: Callable[[Patch], Patch]) -> Finding:
    return replace(found, box=box(found.box), mask=mask(found.mask))


def _moved(chart: Chart, size: Size, box: Callable[[Box], Box], mask: Callable[[Patch], Patch]) -> Chart:
    move = partial(_moved_finding, box=box, mask=mask)
    doubts = [replace(d, box=box(d.box), left_out=d.left_out and move(d.left_out)) for d in chart.doubts]
    teeth, others = (list(map(move, part)) for part in (chart.teeth, chart.restorations))
    return replace(chart, width=size[0], height=size[1], teeth=teeth, restorations=others, doubts=doubts)


def pose_of(chart: Chart) -> Layout:
    """How a chart's whole file lies, margins included."""
    return Layout((0, 0, chart.width, chart.height), -chart.turned // 90 % 4, chart.mirrored)


def _turned(box: Sequence[float], size: Sequence[int], turns: int) -> Box:
    (x0, y0, x1, y1), (width, height) = box, size
    for _ in range(turns % 4):
        x0, y0, x1, y1, width, height = y0, width - x1, y1, width - x0, height, width
    return x0, y0, x1, y1


@cache
def _network() -> Runner:
    return session_runner(open_session(NETWORK.read_bytes(), threads=1))


def _judged(views: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each view's log-odds of being each kind but `other`, and its box in a whole panoramic."""
    (output,) = _network()(np.stack(views)[:, None])
    logits = output[:, : len(KINDS)]
    rest = [np.logaddexp.reduce(np.delete(logits, n, 1), 1) for n in range(1, len(KINDS))]
    return logits[:, 1:] - np.stack(rest, 1), output[:, len(KINDS) :]


def _field(picture: Radiograph) -> tuple[int, int, int, int]:
    outer, pixels = picture.field, picture.within(picture.field)
    scale = np.tile((outer[2:] - outer[:2]) / pixels.shape[::-1], 2)
    x0, y0, x1, y1 = np.rint(content_box(pixels) * scale + np.tile(outer[:2], 2)).astype(int).tolist()
    return x0, y0, x1, y1


def find_layout(picture: Radiograph, spec: Spec) -> Layout:
    """A picture is turned or inverted only if exactly that makes it look like a panoramic or a bitewing."""
    stated = Layout.stated(picture)
    if spec.trims:
        stated = replace(stated, field=_field(picture))
    elif spec.modality != "panoramic":
        return stated
    pixels = stated.upright_pixels(picture.within(stated.field))
    down, across = (max(1, side // (3 * SIDE)) for side in pixels.shape)
    view = to_view(pixels[::down, ::across], (SIDE, SIDE))
    poses = [(turns, negative) for negative in (False, True) for turns in range(4)]
    odds, parts = _judged([view])
    if odds[0].max() < CERTAIN:
        odds, parts = _judged([np.rot90(1 - view if negative else view, n) for n, negative in poses])
    fit = odds[:, :2].max(1)
    best = int(fit.argmax()) if fit.max() > odds[0].max() + SURE else 0
    kind, sureness = KINDS[1 + odds[best].argmax()], odds[best].max()
    if sureness < (SURE if best else LIKELY):
        return stated
    cut = (parts[best] * (1, 1, -1, -1) + (0, 0, 1, 1)).clip(0, 0.7) * (kind == "panoramic")
    if max(cut[0] + cut[2], cut[1] + cut[3]) > 0.8:
        return stated
    left, top, right, bottom = (cut * (cut > LEAST_CUT) * spec.trims).tolist()
    turns, negative = poses[best]
    # A bitewing's jaws look alike, and few are stored upside down. Pose `best ^ 2` is half a turn further.
    in_doubt = kind == "bitewing" and turns > 0 and fit[best] < fit[best ^ 2] + CERTAIN
    turns = 0 if in_doubt and turns == 2 else turns
    return replace(
        stated,
        turns=(stated.turns + (-turns if stated.mirrored else turns)) % 4,
        negative=negative,
        part=(left, top, 1 - right, 1 - bottom),
        kind=kind if sureness >= SURE or kind == "bitewing" else "other",
        upside_down=turns == 2,
        jaws_in_doubt=bool(in_doubt),
    )


def read_finely(read: Callable[[Size], Radiograph], at_least: Size) -> Radiograph:
    """Read so that the radiograph has this resolution, however much of the file is margin."""
    picture = read(at_least)
    if picture.pixels.shape[1] == picture.width:
        return picture
    x0, y0, x1, y1 = field = _field(picture)
    if all(np.greater_equal(sorted(picture.within(field).shape), np.multiply(sorted(at_least), 0.9))):
        return picture
    return read((at_least[0] * picture.width // (x1 - x0), at_least[1] * picture.height // (y1 - y0)))
