"""What is scored: a model's charts, another tool's predictions, or a second person's labels."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import COMMON_NAMES
from dental.charting.layout import read_finely
from dental.errors import DentalError
from dental.labels.chart_folder import PREDICTIONS, is_output
from dental.labels.coco import is_coco, read_coco
from dental.labels.dataset import Dataset, Record
from dental.labels.load import load_dataset, locate
from dental.labels.names import Rename
from dental.labels.parsing import read_head, read_json, some
from dental.labels.relabel import relabelled
from dental.outputs.listing import Entry
from dental.predict import Model
from dental.predict.parallel import in_order
from dental.scoring.agreement import findings_of
from dental.scoring.truth import Result, Truth

RESULTS_THRESHOLD = 0.5  # A COCO results list holds every guess, for AP.
OWN_OPTIONS = "For --against, the options are --against-notation and --against-rename."


@dataclass
class Contender:
    name: str
    truth: Truth  # The labels, as its classes meet them.
    classes: list[str]
    results: list[Result] = field(default_factory=list)
    by_tooth: Sequence[str] = ()  # Classes that it gives for a tooth, without saying where.
    flags: list[Entry] = field(default_factory=list)  # A model's own verdict on each chart.


def with_shared_names(labels: Dataset, classes: Iterable[str]) -> tuple[Truth, dict[str, str]]:
    """A common name such as `filling` becomes the project's, unless both sides use it.

    Gives the labels so named, and what each of the other side's classes becomes.
    """
    own, other = [*labels.classes, *labels.by_tooth], list(classes)
    names = {n: n if n in own and n in other else COMMON_NAMES.get(n, n) for n in (*own, *other)}
    if any(names[name] != name for name in own):
        labels = relabelled(labels, names, set(names.values()))
    return Truth(labels, {names[name] for name in other}), {name: names[name] for name in other}


def _renamed(findings: Iterable[Finding], names: dict[str, str]) -> list[Finding]:
    return [replace(found, name=names.get(found.name, found.name)) for found in findings]


def charted_by(model: Model, name: str, labels: Dataset, workers: int) -> Contender:
    """The charts that `dental predict` would write."""
    truth, names = with_shared_names(labels, model.classes)
    contender = Contender(name, truth, list(names.values()))

    def work(record: Record) -> tuple[Chart, list[Result]]:
        chart = model.chart(read_finely(record.read, model.spec.reading_size))
        return chart, truth.results(record, _renamed(chart.findings, names), charted=True)

    charts = in_order(work, labels.records, workers)
    for chart, results in tqdm(charts, name, len(labels.records), leave=False, disable=None):
        contender.results += results
        contender.flags.append(Entry.charted("", "", "", chart))
    return contender


def read_other(source: str, labels: Dataset, notation: str | None, rename: Rename) -> tuple[Dataset, bool]:
    """What `--against` names, and whether it is a COCO results list."""
    path = locate(source)
    if path.is_dir() and is_output(path):
        path /= PREDICTIONS
    if path.suffix.lower() == ".json" and path.is_file() and read_head(path).lstrip().startswith("["):
        results, coco = read_json(path), locate(labels.source)
        if all(isinstance(result, dict) and "image_id" in result for result in results):
            if coco.suffix.lower() != ".json" or not is_coco(content := read_json(coco)):
                raise DentalError(f"{source}: is a COCO results list, whose ids need a COCO file as LABELS.")
            listed = read_coco(path, content | {"annotations": results})
            return load_dataset(listed, labels.notation, labels.rename, unlabelled="absent"), True
    try:
        return load_dataset(path, notation, rename, unlabelled="absent"), False
    except DentalError as error:
        hinted = "--notation" in str(error) or "--rename" in str(error)
        raise DentalError(f"{error}\n{OWN_OPTIONS}") if hinted else error from None


def _endings(record: Record) -> list[str]:
    """Its name, and then without its suffix and with ever fewer of its folders."""
    parts = PurePosixPath(record.name.casefold()).with_suffix("").parts
    return [record.name, *("/".join(parts[start:]) for start in range(len(parts)))]


def partners(records: Sequence[Record], other: Dataset, source: str) -> dict[str, Record]:
    """By each record's name, the other side's record that shares its longest ending with it alone."""
    theirs: dict[str, list[Record]] = {}
    for record in other.records:
        for ending in set(_endings(record)):
            theirs.setdefault(ending, []).append(record)
    found = {}
    for record in records:
        if namesakes := next((theirs[ending] for ending in _endings(record) if ending in theirs), None):
            if len(namesakes) > 1:
                raise DentalError(f"{source}: {record.name} could be {some([r.name for r in namesakes])}.")
            found[record.name] = namesakes[0]
    claims = Counter(map(id, found.values()))
    for record in records:
        if (partner := found.get(record.name)) and claims[id(partner)] > 1:
            rivals = [name for name, claimed in found.items() if claimed is partner]
            if partner.name not in rivals:
                raise DentalError(f"{source}: its {partner.name} could be {some(rivals)}.")
            found = {name: r for name, r in found.items() if r is not partner or name == partner.name}
    for record in (record for record in records if record.name in found):
        sizes = [f"{r.width}×{r.height}" for r in (found[record.name], record)]
        if sizes[0] != sizes[1]:
            raise DentalError(
                f"{source}: {record.name} has {sizes[0]} pixels there, and {sizes[1]} in the labels."
            )
    return found


def read_by(
    other: Dataset, paired: dict[str, Record], name: str, labels: Dataset, threshold: float
) -> Contender:
    """What scores below the threshold counts for AP alone."""
    used: Collection[str] = [*other.classes, *other.by_tooth]
    truth, names = with_shared_names(labels, used)
    contender = Contender(
        name, truth, list(names.values()), by_tooth=[names[kind] for kind in other.by_tooth]
    )
    for record in labels.records:
        partner = paired[record.name]
        for charted in (True, False):
            kept = [a for a in partner.annotations if (a.score >= threshold) == charted]
            findings = _renamed(findings_of(replace(partner, annotations=kept)), names)
            contender.results += truth.results(record, findings, charted)
    return contender


def distinct_names(paths: Sequence[str | Path]) -> list[str]:
    """Each one's last name; or, where two share that, with the folder above it or else a number."""
    places = [Path(path).absolute() for path in paths]
    short = Counter(place.name for place in places)
    typed = [Path(path) for path in paths]
    names = [
        place.name if short[place.name] == 1 or given.is_absolute() else "/".join(given.parts[-2:])
        for place, given in zip(places, typed, strict=True)
    ]
    return [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
