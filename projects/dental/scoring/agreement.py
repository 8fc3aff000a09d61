"""Two readings of the same mouths, compared number by number, with no regard to outlines."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dental.anatomy.attachment import teeth_under
from dental.anatomy.chart import Finding
from dental.anatomy.classes import fills_a_gap, fits, is_tooth
from dental.anatomy.notation import NUMBERS, TOOTH
from dental.imaging.masks import Patch
from dental.labels.dataset import Record
from dental.scoring.truth import Result


def findings_of(record: Record) -> list[Finding]:
    """Labels as a chart would hold them: each finding with the numbers of the teeth under it."""
    kept = [a for a in record.annotations if not a.ignored]
    found = [
        Finding(a.name, a.score, a.predicted_box or a.box, Patch.from_rle(record.rle(a)), outlined=a.outlined)
        for a in kept
    ]
    teeth = [tooth for tooth in found if tooth.name in NUMBERS]
    for a, other in zip(kept, found, strict=True):
        if a.predicted_on is not None:
            other.teeth = list(a.predicted_on)
        elif not is_tooth(a.name) and not fills_a_gap(a.name):
            other.teeth = [teeth[n].name for n in teeth_under(other.mask, [tooth.mask for tooth in teeth])]
    drawn = {(other.name, number) for other in found for number in other.teeth}
    return found + [
        Finding(kind, tooth.score, tooth.box, tooth.mask, teeth=[a.name], outlined=False, ticked=True)
        for a, tooth in zip(kept, found, strict=True)
        for kind in sorted(a.has)
        if (kind, a.name) not in drawn
    ]


@dataclass
class Mouth:
    """What one side says of a radiograph."""

    teeth: set[str]  # Names, which may include `tooth`.
    findings: set[tuple[str, str]]  # A class, and a number that has it.

    @classmethod
    def charted(cls, chart: Sequence[Result]) -> "Mouth":
        teeth = {result["name"] for result in chart if is_tooth(result["name"])}
        return cls(teeth, {(r["name"], number) for r in chart for number in r.get("teeth", ())})

    @classmethod
    def labelled(cls, record: Record) -> "Mouth":
        """A region of teeth to ignore counts as an unnumbered tooth."""
        teeth = {TOOTH if a.ignored else a.name for a in record.annotations if is_tooth(a.name)}
        plain = all(is_tooth(a.name) and not a.has for a in record.annotations)
        return cls(teeth, {(f.name, n) for f in ([] if plain else findings_of(record)) for n in f.teeth})

    def having(self, name: str) -> set[str]:
        """For `tooth`, the numbers that are present."""
        return self.teeth if name == TOOTH else {n for kind, n in self.findings if fits(kind, name)}


def two_by_two(
    record: Record, labelled: Mouth, charted: Mouth, name: str, positions: Collection[str]
) -> tuple[int, int, int, int]:
    """How many numbers have `name` by both sides, by the chart alone, by the labels alone, and by neither.

    Presence is judged at all `positions`, and a finding at the teeth that either side has. Where the labels
    may lack a number, only a finding is judged, and only at their own teeth.
    """
    whole = record.complete and TOOTH not in labelled.teeth
    kinds = (kind for kind in (name, *record.unassessed) if fits(kind, name))
    if name == TOOTH:
        judged = set(positions) if whole else set()
    elif all(map(record.labels_every, kinds)) or any(a.has for a in record.annotations):
        unsure = {a.name for a in record.annotations if any(fits(kind, name) for kind in a.unsure)}
        judged = (labelled.teeth | (charted.teeth if whole else set())) & NUMBERS
        judged -= unsure - labelled.having(name)
    else:
        judged = set()
    true, said = labelled.having(name) & judged, charted.having(name) & judged
    return len(true & said), len(said - true), len(true - said), len(judged - true - said)


def kappa(tables: np.ndarray) -> np.ndarray:
    """Cohen's, for each row of `two_by_two` counts. NaN where both sides give one answer throughout."""
    both, charted, labelled, neither = tables.T
    chance = (both + charted) * (charted + neither) + (both + labelled) * (labelled + neither)
    return 2 * (both * neither - charted * labelled) / np.where(chance > 0, chance, np.nan)
