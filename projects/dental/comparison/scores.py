"""Every figure of one contender, with its interval; and the differences between two."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dental.anatomy.classes import RESTORATION, class_order, fills_a_gap, fits
from dental.anatomy.notation import NUMBERS, PERMANENT, PRIMARY, TOOTH
from dental.comparison.contenders import Contender
from dental.outputs.listing import TO_REVIEW
from dental.scoring.agreement import Mouth, kappa, two_by_two
from dental.scoring.bootstrap import percentage
from dental.scoring.charts import compare
from dental.scoring.estimates import Estimate, Sample
from dental.scoring.figures import score
from dental.scoring.findings import finding_counts

TEETH, FINDINGS, AGREEMENT, BY_NUMBER, REVIEW = TABLES = (
    "Teeth",
    "Findings",
    "Agreement, tooth by tooth",
    "Teeth by number",
    "The model's flags",
)
PRESENT, RESTORED = "tooth present", "any direct or indirect restoration"
KAPPA = "kappa"
OVERALL = {"box AP": "box_ap", "mask AP": "mask_ap"}


class Key(NamedTuple):
    table: str
    subject: str  # A class or a number. Empty in a table with one row for each contender.
    figure: str


Rows = Iterator[tuple[str, dict[str, Estimate]]]


class Scores:
    def __init__(self, contender: Contender, sample: Sample) -> None:
        self.contender, self.sample, self.truth = contender, sample, contender.truth
        self.name, self.records = contender.name, contender.truth.records
        self.charts = self.truth.charts(contender.results)
        self.comparisons = list(map(compare, self.records, self.charts))
        self.complete = np.array([record.complete for record in self.records], int)
        self.numbered = not NUMBERS.isdisjoint(contender.classes) and not NUMBERS.isdisjoint(
            self.truth.scored
        )
        self.findings = {
            name: finding_counts(self.truth, self.charts, name)
            for name in self.truth.findings
            if (self.numbered if self._labelled_by_tooth(name) else not self._given_by_tooth(name))
        }

    def _labelled_by_tooth(self, name: str) -> bool:
        return any(fits(kind, name) for kind in self.truth.labels.by_tooth)

    def _given_by_tooth(self, name: str) -> bool:
        return any(fits(kind, name) for kind in self.contender.by_tooth)

    @cached_property
    def labelled(self) -> list[Mouth]:
        return list(map(Mouth.labelled, self.records))

    @cached_property
    def shared(self) -> dict[str, dict[str, np.ndarray]]:
        """The figures that training and studies give too."""
        return score(self.truth, self.contender.results, self.sample.weights, self.comparisons)

    @cached_property
    def figures(self) -> dict[Key, Estimate]:
        tables = self._teeth(), self._findings(), self._agreement(), self._by_number(), self._review()
        return {
            Key(table, subject, figure): estimate
            for table, rows in zip(TABLES, tables, strict=True)
            for subject, row in rows
            for figure, estimate in row.items()
            if np.isfinite(estimate.value)
        }

    def _detection(self, hits: np.ndarray, charted: np.ndarray, labelled: np.ndarray) -> dict[str, Estimate]:
        weights = self.sample.weights
        return {
            "sensitivity": self.sample.share(hits, labelled),
            "precision": self.sample.share(hits, charted),
            "F1": self.sample.resampled(percentage(2 * weights @ hits, weights @ (charted + labelled))),
        }

    def _teeth(self) -> Rows:
        if teeth := self.shared.get("teeth"):
            counts = np.array([(len(c.hits), c.charted, c.labelled, c.exact) for c in self.comparisons])
            *found, exact = counts.T * self.complete
            shares, resampled = self._detection(*found), self.sample.resampled
            row = {
                "tooth F1": resampled(teeth["tooth_f1"]),
                "exact charts": self.sample.share(exact, self.complete),
            }
            row |= {name: shares[name] for name in ("sensitivity", "precision")}
            row |= {name: resampled(teeth[key]) for name, key in OVERALL.items() if key in teeth}
            yield "", row | {"Dice" if "mask_ap" in teeth else "box Dice": resampled(teeth["dice"])}

    def _findings(self) -> Rows:
        for name, counts in self.findings.items():
            ranked = {
                figure: self.sample.resampled(self.shared[kind][f"AP-{name}"])
                for figure, kind in zip(OVERALL, ("bbox", "segm"), strict=True)
                if f"AP-{name}" in self.shared.get(kind, ()) and not self._labelled_by_tooth(name)
            }
            yield name, self._detection(*counts.T) | ranked

    def _agreement(self) -> Rows:
        if not self.numbered:
            return
        mouths = list(zip(self.records, self.labelled, map(Mouth.charted, self.charts), strict=True))
        positions = PERMANENT + PRIMARY * any(name in PRIMARY for name in self.truth.scored)
        names = {TOOTH: PRESENT} | {name: name for name in self.truth.findings if not fills_a_gap(name)}
        if any(fits(name, RESTORATION) for name in names):
            names[RESTORATION] = RESTORED
        for name, subject in names.items():
            tables = np.array([two_by_two(*mouth, name, positions) for mouth in mouths])
            both, charted, labelled, neither = tables.T
            row = {KAPPA: self.sample.resampled(kappa(self.sample.weights @ tables))}
            row |= self._detection(both, both + charted, both + labelled)
            yield subject, row | {"specificity": self.sample.share(neither, neither + charted)}

    def _by_number(self) -> Rows:
        counts: dict[str | None, np.ndarray] = {
            name: np.zeros((3, len(self.records)), int) for name in NUMBERS
        }
        for n in np.flatnonzero(self.complete) if self.numbered else ():
            for (labelled, charted), count in self.comparisons[n].pairs.items():
                for row, name in enumerate((labelled if labelled == charted else None, charted, labelled)):
                    if name in counts and labelled != TOOTH:
                        counts[name][row, n] += count
        for number in class_order(NUMBERS):
            if counts[number].any():
                yield number, self._detection(*counts[number])

    def _review(self) -> Rows:
        if flags := self.contender.flags:
            share, every = self.sample.share, np.ones(len(flags), int)
            flagged = np.array([entry.group in TO_REVIEW for entry in flags], int)
            row = {
                "out of scope": share(np.array([entry.group == "outside" for entry in flags], int), every),
                "to review": share(flagged, every),
            }
            if "teeth" in self.shared and self.numbered:
                exact = np.array([comparison.exact for comparison in self.comparisons], int)
                clear, wrong = self.complete * (1 - flagged), self.complete * (1 - exact)
                listed = [
                    m.teeth == Mouth.charted(c).teeth for m, c in zip(self.labelled, self.charts, strict=True)
                ]
                named = [TOOTH not in mouth.teeth for mouth in self.labelled]
                row["unflagged that list the right teeth"] = share(clear * named * listed, clear * named)
                row["unflagged that are exact"] = share(clear * exact, clear)
                row["inexact that are flagged"] = share(wrong * flagged, wrong)
            yield "", row

    @cached_property
    def worst_first(self) -> list[int]:
        return np.argsort(-self.wrong_teeth - self.wrong_findings, kind="stable").tolist()

    @cached_property
    def wrong_teeth(self) -> np.ndarray:
        """For each radiograph: those missed or misnumbered, or the extra ones if they are more."""
        wrong = [max(c.labelled, c.charted) - len(c.hits) for c in self.comparisons]
        return np.array(wrong) * self.complete * self.truth.has_teeth

    @cached_property
    def wrong_findings(self) -> np.ndarray:
        return sum((counts @ (-2, 1, 1) for counts in self.findings.values()), np.zeros_like(self.complete))


def differences(scored: Sequence[Scores]) -> dict[str, dict[Key, Estimate]]:
    """Each contender minus the first. Teeth are left out where only one of the two numbers them."""
    first, *others = scored
    return {
        other.name: {
            key: first.sample.difference(first.figures[key], estimate)
            for key, estimate in other.figures.items()
            if key in first.figures and key.table not in (BY_NUMBER, REVIEW)
            if key.table != TEETH or first.numbered == other.numbered
        }
        for other in others
    }
