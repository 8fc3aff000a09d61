"""Running variants × label counts × folds × seeds. A run's folder is named by a hash of all its inputs."""

import functools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from detectron2.config import instantiate
from omegaconf import DictConfig, OmegaConf

from dental.data.catalog import LabelledSet, load_sets
from dental.data.checks import digest, file_digest, records_digest, sets_digest
from dental.data.loader import pictures_to_decline
from dental.engine.checkpoints import BEST, FINAL, is_finished
from dental.engine.config import find_config, load_config, parse_value, to_plain, with_values
from dental.engine.job import Job, check_settings, run_job, suited
from dental.engine.launch import Cluster
from dental.errors import DentalError, did_you_mean
from dental.evaluation.results import set_names
from dental.labels.audit.checks import check_before_training
from dental.labels.dataset import Dataset
from dental.labels.split import load_split
from dental.modeling.weights import weights_path

# Settings that change where or how chattily a run works, not what it learns.
INCIDENTAL = ("output_dir", "device", "cpu_processes", "checkpoint_period", "log_period")
PER_RUN = ("train.seed", "train.output_dir")  # The study sets these itself.


@dataclass(frozen=True)
class Fold:
    number: int
    train: str
    val: str  # Picks the checkpoint; without it, the last one is tested.
    test: str


@dataclass(frozen=True)
class Run:
    variant: str
    baseline: str  # The variant that it is compared with.
    count: int | None  # Of labelled radiographs; None for all.
    fold: Fold
    seed: int
    detector: Job
    pretraining: Job | None
    folder: Path
    trained_on: int  # Radiographs.
    tests: str  # As `data.val` takes them: the fold's test set, and then the external ones.
    labels: list[Dataset]  # Those, with this variant's classes.

    @property
    def tested(self) -> Path:
        return self.folder / "test"

    @property
    def results(self) -> list[Path]:
        """The folder for each of `labels`."""
        names = set_names([labels.source for labels in self.labels])
        return [self.tested / "sets" / name for name in names] if names[1:] else [self.tested]


@functools.cache
def code_digest() -> str:
    """Of this package's source, so that runs of another version are not reused."""
    folders = [Path(import_module(package).__path__[0]) for package in ("dental", "dental.pretrain")]
    return digest([file_digest(file) for folder in folders for file in sorted(folder.rglob("*.py"))])


def sets_of(cfg: DictConfig, part: str) -> list[LabelledSet]:
    return load_sets(instantiate(cfg.data.sources[part]), instantiate(cfg.data.spec).all_classes)


def config_digest(cfg: DictConfig) -> str:
    """Covers the settings, and the files that they name other than labels."""
    plain = to_plain(cfg)
    plain["train"] = {key: value for key, value in plain["train"].items() if key not in INCIDENTAL}
    weights = weights_path(cfg.train.init_checkpoint or "")
    declined = records_digest(pictures_to_decline(cfg.data.get("out_of_scope", "")))
    return digest([plain, code_digest(), declined, weights.is_file() and file_digest(weights)])


def drawn_from(source: str, count: int | None, seed: int) -> str:
    """A `data.train` for `count` of its radiographs."""
    if count is None:
        return source
    entry = parse_value("data.train", source, None)
    if isinstance(entry, list):
        raise DentalError("study.label_counts draws from one set, so data.train cannot be a list.")
    return json.dumps(
        (entry if isinstance(entry, dict) else {"path": entry}) | {"count": count, "seed": seed}
    )


class Study:
    """Args:
    config: a study config.
    overrides: `study.*` change the study, `pretrain.*` every pre-training, and the rest every detector.
    split: a folder from `dental split`. Without one, `data.train` and `data.val` are the only fold.
    """

    def __init__(
        self, config: str | Path, out: Path, overrides: Sequence[str], split: Path | None, cluster: Cluster
    ) -> None:
        cfg = load_config(config, [o for o in overrides if o.lstrip("+").startswith("study.")])
        if "study" not in cfg:
            raise DentalError(f"{config}: a study config defines `study`; see configs/studies/.")
        self.settings, self.out, self.cluster = cfg.study, out, cluster
        self.pretrainings: dict[tuple[str, Fold, int], tuple[Job, Path]] = {}
        self.beside = find_config(config).parent
        self.for_pretraining = [o.removeprefix("pretrain.") for o in overrides if o.startswith("pretrain.")]
        self.for_detectors = [o for o in overrides if not o.lstrip("+").startswith(("study.", "pretrain."))]
        given = dict(o.partition("=")[::2] for o in self.for_detectors)
        if clash := [
            key for key in (*PER_RUN, *(("data.train", "data.val") if split else ())) if key in given
        ]:
            raise DentalError(
                f"{clash[0]} is set by the study for each run; use study.seeds, --out and --split."
            )
        if split:
            # Without a test set each fold is tested on its own part, which then cannot pick the checkpoint.
            folds = [
                Fold(n, str(f.train), str(f.val) if f.test else "", str(f.test or f.val))
                for n, f in enumerate(load_split(split.resolve()).folds)
            ]
        elif given.get("data.train") and given.get("data.val"):
            folds = [Fold(0, given["data.train"], "", given["data.val"])]
        else:
            raise DentalError(
                "name the data: --split DIR from `dental split`, or data.train=PATH data.val=PATH."
            )
        self.folds = [
            fold for fold in folds if self.settings.folds is None or fold.number in self.settings.folds
        ]
        self.variants = list(self.settings.only or self.settings.variants)
        for name in self.variants:
            if name not in self.settings.variants:
                raise DentalError(
                    f"study.only: no variant is called {name}.{did_you_mean(name, self.settings.variants)}"
                )
        if not (self.folds and self.variants and self.settings.seeds):
            raise DentalError(
                f"the study has nothing to run: it needs a variant, a seed, and folds below {len(folds)}."
            )

    def job(self, config: str, overrides: Sequence[str]) -> Job:
        path = self.beside / config if (self.beside / config).is_file() else config
        job = replace(suited(Job(path, list(overrides), cluster=self.cluster)), resume=True)
        check_settings(job.load(), config)
        return job

    def published(self) -> list[str]:
        """The override that starts a pre-training from `study.published`."""
        if any(override.startswith("train.init_checkpoint=") for override in self.for_pretraining):
            return []
        if OmegaConf.is_missing(self.settings, "published"):
            raise DentalError(
                "this study pre-trains from published ImageNet weights, as the paper does. Name the file "
                "with study.published=FILE, or start from random weights with study.published=null."
            )
        return [f"train.init_checkpoint={file}"] if (file := self.settings.get("published")) else []

    def counts(self, name: str) -> list[int | None]:
        counts = self.settings.variants[name].get("label_counts") or self.settings.get("label_counts")
        for count in counts or ():
            if count != "all" and (type(count) is not int or count < 1):
                raise DentalError(f"study.label_counts holds {count}; it takes whole numbers, and `all`.")
        return [None if count == "all" else count for count in dict.fromkeys(counts or ["all"])]

    def baseline(self, name: str) -> str:
        """By default the first variant."""
        baseline = self.settings.variants[name].get("baseline", self.variants[0])
        if baseline not in self.settings.variants:
            hint = did_you_mean(baseline, self.settings.variants)
            raise DentalError(f"the baseline of {name}: no variant is called {baseline}.{hint}")
        return baseline

    def tests(self, fold: Fold) -> str:
        own = parse_value("data.val", fold.test, None)
        if isinstance(own, list):
            raise DentalError("a study's data.val is one set. Name further ones in study.external=[A,B].")
        external = to_plain(self.settings).get("external")
        return json.dumps([own, *external], ensure_ascii=False) if external else fold.test

    def plan_pretraining(self, name: str, fold: Fold, seed: int) -> tuple[Job, Path]:
        """On all of the fold's training radiographs, however few of their labels a run gets."""
        if (key := (name, fold, 0 if self.settings.get("pretrain_once") else seed)) not in self.pretrainings:
            stage = self.settings.variants[name].pretrain
            overrides = [*self.published(), *stage.get("overrides", ()), *self.for_pretraining]
            overrides += [o for o in self.for_detectors if o.startswith("data.notation=")]
            job = self.job(stage.config, [*overrides, f"data.train={fold.train}", f"train.seed={key[2]}"])
            cfg = job.load()
            pictures = instantiate(cfg.data.pictures)
            if pictures.extra:  # They may hold no copy of a test picture.
                tests = parse_value("data.val", self.tests(fold), None)
                instantiate(with_values(cfg, {"data.val": tests}).dataloader.check)
            files = [file_digest(record.image) for record in pictures.training()]
            home = self.out.resolve() / "pretraining" / digest([config_digest(cfg), files])
            self.pretrainings[key] = (
                replace(job, overrides=[*job.overrides, f"train.output_dir={home}"]),
                home,
            )
        return self.pretrainings[key]

    def plan_run(self, name: str, count: int | None, fold: Fold, seed: int) -> Run:
        variant, tests = self.settings.variants[name], self.tests(fold)
        overrides = [*self.settings.overrides, *variant.get("overrides", ()), *self.for_detectors]
        overrides += [
            f"data.train={drawn_from(fold.train, count, seed)}",
            f"train.seed={seed}",
            f"data.val={fold.val}",
            *(["train.init_checkpoint="] if "pretrain" in variant else []),
        ]
        detector = self.job(variant.get("config") or self.settings.config, overrides)
        cfg = detector.load()
        train, val = sets_of(cfg, "train"), sets_of(cfg, "val")
        test = sets_of(load_config(detector.config, [*overrides, f"data.val={tests}"]), "val")
        inputs = [config_digest(cfg), *map(sets_digest, (train, val, test))]
        pretraining = None
        if variant.get("pretrain"):
            pretraining, home = self.plan_pretraining(name, fold, seed)
            inputs.append(home.name)
            overrides.append(f"train.init_checkpoint={home / 'backbone.pth'}")
        slug = re.sub(r"\W+", "-", name).strip("-").lower()[:60]
        title = f"labels{count}-" * bool(count) + f"fold{fold.number}-seed{seed}-{digest(inputs)}"
        folder = self.out / "runs" / slug / title
        detector.overrides = [*overrides, f"train.output_dir={folder}"]
        return Run(
            variant=name,
            baseline=self.baseline(name),
            count=count,
            fold=fold,
            seed=seed,
            detector=detector,
            pretraining=pretraining,
            folder=folder,
            trained_on=sum(map(len, train)),
            tests=tests,
            labels=[loaded.dataset for loaded in test],
        )

    def plan(self) -> list[Run]:
        """Every run, checked before the first starts. Variants alternate, so a partial study stays fair."""
        runs = [
            self.plan_run(name, count, fold, seed)
            for seed in self.settings.seeds
            for fold in self.folds
            for name in self.variants
            for count in self.counts(name)
        ]
        for run in {run.fold: run for run in runs}.values():
            cfg = load_config(run.detector.config, [*run.detector.overrides, f"data.train={run.fold.train}"])
            seen = [loaded.dataset for part in ("train", "val") for loaded in sets_of(cfg, part)]
            check_before_training(seen, run.labels)
        return runs


def remaining_jobs(run: Run) -> Iterator[tuple[str, Job]]:
    """What is left to do for a run, in order."""
    if (run.tested / "results.json").exists():
        return
    if run.pretraining and not is_finished(Path(run.pretraining.load().train.output_dir)):
        yield "pre-training", run.pretraining
    if not is_finished(run.folder):
        yield "training", run.detector
    weights = run.folder / (BEST if (run.folder / BEST).exists() else FINAL)
    test = [f"data.val={run.tests}", f"train.init_checkpoint={weights}", f"train.output_dir={run.tested}"]
    yield (
        "testing",
        Job(
            run.detector.config,
            [*run.detector.overrides, *test],
            eval_only=True,
            cluster=run.detector.cluster,
        ),
    )


def carry_out(runs: Sequence[Run]) -> None:
    for number, run in enumerate(runs, 1):
        title = f"[{number}/{len(runs)}] {run.variant}{f', {run.count} labelled' * bool(run.count)}"
        title += f", fold {run.fold.number}, seed {run.seed}"
        for stage, job in remaining_jobs(run):
            print(f"{title}: {stage}", flush=True)
            run_job(job)
        print(f"{title}: done", flush=True)
