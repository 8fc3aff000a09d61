"""How common each finding is at each tooth: prevalence.csv, and the head of the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dental.anatomy.chart import Chart
from dental.anatomy.notation import PERMANENT, Notation, reading_order, written
from dental.files import write_csv
from dental.outputs.counts import NO, POSITIONS, UNKNOWN, YES, verdicts
from dental.outputs.listing import Entry
from dental.outputs.status import NOT_FOUND
from dental.scoring.estimates import by_patient, share_interval

ALL, REVIEWED, UNREVIEWED = "all", "reviewed", "not reviewed"
ALL_TEETH, ANY_TOOTH = "all teeth", "any tooth"
COLUMNS = (
    *("modality", "charts", "finding", "tooth", "fdi", "count", "assessed", "percent", "low", "high"),
    *("not_assessed", "assessed_but_not_reviewed"),
)


class Share(NamedTuple):
    having: int
    assessed: int
    percent: float
    low: float
    high: float
    not_assessed: int
    not_reviewed: int  # Of those assessed.


class Tally(NamedTuple):
    patient: int
    modality: str
    reviewed: bool
    flagged: bool
    verdicts: np.ndarray


@dataclass
class Population:
    modality: str
    charts: str  # ALL, REVIEWED or UNREVIEWED.
    radiographs: int
    patients: int
    reviewed: int
    flagged: int
    shares: dict[str, dict[str, Share]]  # By finding, then by FDI number, ALL_TEETH and ANY_TOOTH.


def _population(tallies: Sequence[Tally], charts: str, measures: Sequence[str]) -> Population:
    table = np.stack([tally.verdicts for tally in tallies])  # Radiographs, measures, positions.
    # Primary teeth are listed if any was assessed.
    shown = POSITIONS if (table[:, 0, len(PERMANENT) :] != UNKNOWN).any() else PERMANENT
    having, clear, unknown = (table[..., : len(shown)] == verdict for verdict in (YES, NO, UNKNOWN))
    # A mouth that was seen in part would count only when it has the finding.
    whole = ~unknown[..., : len(PERMANENT)].any(2) & (having | clear).any(2)
    partial = unknown[..., : len(PERMANENT)].any(2)
    having, assessed, unknown = (
        np.concatenate([each, each.sum(2, np.int8, keepdims=True), mouths[..., None]], 2)
        for each, mouths in ((having, having.any(2) & whole), (having | clear, whole), (unknown, partial))
    )
    patients, reviewed = [tally.patient for tally in tallies], np.array([tally.reviewed for tally in tallies])
    interval = share_interval(by_patient(having, patients), by_patient(assessed, patients))
    columns = having.sum(0), assessed.sum(0), *interval, unknown.sum(0), assessed[~reviewed].sum(0)
    shares = {
        measure: {
            tooth: Share(*(column[row, n].item() for column in columns))
            for n, tooth in enumerate((*shown, ALL_TEETH, ANY_TOOTH))
        }
        for row, measure in enumerate(measures)
    }
    counts = len(tallies), len(set(patients)), int(reviewed.sum()), sum(tally.flagged for tally in tallies)
    return Population(tallies[0].modality, charts, *counts, shares)


class Prevalence:
    """Pictures out of scope, and files that failed, are in no denominator."""

    def __init__(self, findings: Sequence[str], notation: Notation) -> None:
        self._findings, self._notation, self._tallies = findings, notation, dict[int, Tally]()

    def put(self, number: int, entry: Entry, chart: Chart) -> None:
        self.remove(number)
        if not chart.out_of_scope:
            state = chart.modality or "panoramic", chart.reviewed, chart.needs_review
            self._tallies[number] = Tally(
                entry.patient or -1 - number, *state, verdicts(chart, self._findings)
            )

    def remove(self, number: int) -> None:
        self._tallies.pop(number, None)

    def populations(self) -> list[Population]:
        """For each modality all its charts and, if some are reviewed and some not, those two apart."""
        found = []
        for modality in sorted({tally.modality for tally in self._tallies.values()}, reverse=True):
            own = [tally for tally in self._tallies.values() if tally.modality == modality]
            parts = {REVIEWED: [t for t in own if t.reviewed], UNREVIEWED: [t for t in own if not t.reviewed]}
            for charts, tallies in ({ALL: own} | (parts if all(parts.values()) else {})).items():
                found.append(_population(tallies, charts, [NOT_FOUND, *self._findings]))
        return found

    def write(self, path: Path, populations: Sequence[Population]) -> None:
        write_csv(path, [COLUMNS, *(row for population in populations for row in self._rows(population))])

    def _rows(self, population: Population) -> Iterator[list[object]]:
        for finding, shares in population.shares.items():
            for tooth in sorted(shares, key=lambda tooth: reading_order(tooth, self._notation)):
                cells = [None if np.isnan(value) else round(value, 2) for value in shares[tooth]]
                names = written(tooth, self._notation), tooth if tooth in POSITIONS else None
                yield [population.modality, population.charts, finding, *names, *cells]
