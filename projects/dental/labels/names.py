"""From the class names that people type to the project's: FDI numbers, and tidy lower-case words."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL, class_order, is_tooth
from dental.anatomy.notation import FROM_UNIVERSAL, NUMBERS, TOOTH
from dental.errors import DentalError
from dental.labels.dataset import Dataset
from dental.labels.notations import ASK, NOTATIONS, infer_notation
from dental.labels.parsing import some
from dental.labels.problems import Kind
from dental.labels.renaming import Rename, as_options, both_forms, without_numbers
from dental.labels.tooth_names import PALMER, may_hold_number, numbered

__all__ = ["Rename", "standard_name", "standardise", "tidy", "unclear_names"]

_SYNONYMS = {
    "teeth": TOOTH,
    "direct restorations": DIRECT,
    "indirect restorations": INDIRECT,
    **dict.fromkeys(
        ("root canal", "root canal treatment", "root canal filling", "endodontic treatment", "rct"),
        ROOT_CANAL,
    ),
    **PALMER,
}
_SEPARATORS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\u200b\ufeff_\-–—()]")  # Invisible codes too.
_LETTERED = re.compile(r"(?:tooth )?#?([a-t])")


def _spelt(name: str) -> str:
    """One spelling for names that differ in case, spacing or separators."""
    words = _SEPARATORS.sub(" ", unicodedata.normalize("NFKC", name).lower()).split()
    half = len(words) // 2
    if words[:half] == words[half:] and len("".join(words)) > 2:  # `Filling - Filling`, but not `1-1`
        words = words[:half]
    return " ".join(words) or name


def tidy(name: str) -> str:
    """Its one spelling; a bare number for a tooth."""
    number = numbered(_spelt(name))
    return number.digits if number else _spelt(name)


def _tooth(name: str, notation: str | None) -> str | None:
    """The FDI number of a `_spelt` name. One that cannot be Universal, such as 1.1, is FDI in any set."""
    if notation == "universal" and (lettered := _LETTERED.fullmatch(name)):
        return FROM_UNIVERSAL[lettered[1].upper()]
    if not (number := numbered(name)):
        return None
    return (number.universal or number.fdi) if notation == "universal" else number.fdi


def standard_name(name: str, notation: str | None = "fdi") -> str:
    name = _spelt(name)
    number = numbered(name)
    bare = number.digits if number and number.digits not in NUMBERS else None  # `Tooth 29` and `29` are one.
    return _tooth(name, notation) or bare or _SYNONYMS.get(name, name)


def _notation(dataset: Dataset, names: set[str]) -> str | None:
    spelt = {name: _spelt(name) for name in names}
    notation = infer_notation(dataset, {raw: n for raw, name in spelt.items() if (n := numbered(name))})
    if not notation and len(letters := sorted(filter(_LETTERED.fullmatch, spelt.values()))) > 5:
        raise DentalError(f"{dataset.source}: its classes ({some(letters)}) may be Universal letters. {ASK}.")
    return notation


def _is_stray(name: str, notation: str | None) -> bool:
    """Whether it is written like a tooth, and is none in this notation."""
    number = numbered(_spelt(name))
    return bool(number and not (number.universal if notation == "universal" else number.fdi))


def _note_doubts(dataset: Dataset, standard: dict[str, str]) -> None:
    """Mark each shape whose name may be meant as a tooth, and is not read as one of the set's notation."""
    universal = dataset.notation == "universal"
    doubts = {}
    for raw, name in standard.items():
        if _is_stray(raw, dataset.notation):
            if dataset.notation or tidy(raw) != "0":  # A set's only class is often called 0.
                doubts[raw] = f"{raw} is no tooth in {NOTATIONS[dataset.notation or 'fdi']} numbers"
        elif not is_tooth(name) and may_hold_number(name, universal):
            doubts[raw] = f"{raw} holds what may be a tooth number"
            dataset.unclear.append(name)
    for record in dataset.records if doubts else ():
        for annotation in (a for a in record.annotations if a.name in doubts):
            record.note(Kind.NUMBER, doubts[annotation.name], annotation.box)
    dataset.strays = sorted({_spelt(raw) for raw in doubts if standard[raw] not in dataset.unclear})
    dataset.unclear = sorted(set(dataset.unclear))


def unclear_names(dataset: Dataset) -> str:
    """The refusal of a set's `unclear` names, with its remedies."""
    first, others = dataset.unclear[0], set(dataset.classes) - set(dataset.unclear)
    rules = {**dataset.rename, **without_numbers(dataset.unclear, others)}
    teeth = [tooth for digits in re.findall(r"\d\d?", first) if (tooth := _tooth(digits, dataset.notation))]
    as_tooth = f"`{as_options({first: teeth[-1]})}` reads a name as a tooth, and " if teeth else ""
    return (
        f"it is not clear whether these classes name a tooth: {some(dataset.unclear)}. If they are findings, "
        f"drop the numbers with {both_forms(rules)}. Otherwise, {as_tooth}`{as_options({first: first})}` "
        "keeps it as it is"
    )


def _is_pattern(rule: str) -> bool:
    return bool(set(rule) & set("*?["))


def _matching(rule: str, standard: dict[str, str], notation: str | None) -> list[str]:
    """The names, as written, that a key of `rename` stands for."""
    exact = standard_name(rule, notation)
    same = [raw for raw, name in standard.items() if name == exact]
    # In a Universal set, a stray 46 and the tooth 30 have one standard name.
    same = [raw for raw in same if _is_stray(raw, notation) == _is_stray(rule, notation)] or same
    if not _is_pattern(rule):
        return same
    return [raw for raw, name in standard.items() if raw in same or fnmatchcase(name, rule.lower())]


def _filled(target: str, name: str) -> str:
    """A `?` keeps the character in its place: 4? makes 46 of 36."""
    return "".join(name[n : n + 1] if character == "?" else character for n, character in enumerate(target))


def standardise(dataset: Dataset, notation: str | None, rename: Rename) -> None:
    """Replace the names that a reader found, and fill in `classes`, `category_ids` and `notation`.

    Keys of `rename` are names in the labels' own notation, or wildcard patterns over standard names.
    Its values are standard names, or None to drop a class.
    """
    if notation not in (None, *NOTATIONS):
        raise DentalError(f"The notation is fdi or universal, not {notation!r}.")
    targets = {str(old): None if new is None else standard_name(str(new)) for old, new in rename.items()}
    used = {annotation.name for record in dataset.records for annotation in record.annotations}

    settled = set(map(tidy, targets))
    names = {raw for raw in used | dataset.category_ids.keys() if tidy(raw) not in settled}
    notation = dataset.notation = dataset.notation or notation or _notation(dataset, names)
    standard = {
        raw: standard_name(raw, notation) for raw in {*used, *dataset.category_ids, *dataset.by_tooth}
    }
    final: dict[str, str | None] = dict(standard)
    untouched = set(used)
    for old, new in sorted(targets.items(), key=lambda rule: not _is_pattern(rule[0])):  # Exact wins.
        matched = _matching(old, standard, notation)
        if "?" not in (new or ""):  # Swapping quadrants does not settle a stray 39.
            untouched.difference_update(matched)
        final.update({raw: new and _filled(new, standard[raw]) for raw in matched})
        if not matched:
            dataset.idle_renames.append(old)
    _note_doubts(dataset, {raw: standard[raw] for raw in untouched})

    def renamed(kinds: Iterable[str]) -> frozenset[str]:
        return frozenset(name for raw in kinds if (name := final[raw]))

    dataset.by_tooth = class_order(renamed(dataset.by_tooth))
    for record in dataset.records:
        kept = [a for a in record.annotations if final[a.name] is not None]
        if record.annotations and not kept:
            record.complete_stated = True  # It was labelled, and has nothing of the classes that are left.
        record.annotations = kept
        record.unassessed = frozenset(new for raw in record.unassessed if (new := final.get(raw, raw)))
        for annotation in record.annotations:
            annotation.name = final[annotation.name] or annotation.name
            if annotation.has or annotation.unsure:
                annotation.has = renamed(annotation.has)
                annotation.unsure = renamed(annotation.unsure) - annotation.has
    dataset.renamed = final
    dataset.classes = class_order(name for raw in used if (name := final[raw]) is not None)
    ids: dict[str, int] = {}
    for raw, number in sorted(dataset.category_ids.items(), key=lambda item: item[0] not in used):
        if (name := final[raw]) is not None:
            ids.setdefault(name, number)  # Merged classes take the first id that is in use.
    dataset.category_ids = ids or {name: number for number, name in enumerate(dataset.classes, 1)}
