import csv
import json

import pytest

import dental
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.engine.config import SHIPPED
from dental.engine.launch import Cluster
from dental.engine.trainer import Trainer
from dental.errors import DentalError
from dental.evaluation.evaluator import ChartEvaluator
from dental.labels.load import load_dataset
from dental.labels.split import make_split
from dental.studies import study
from dental.studies.study import Study

ODD_NAME = "=slow_rate | 50%"
FEW_LABELS = {
    "pretraining": [
        f"study.variants.{name}.label_counts=[2]" for name in ("Plain cascade", "ImageNet + UM-MAE")
    ]
    + ["study.label_counts=[2,all]", "study.only=[Random,Random + SimMIM,ImageNet + UM-MAE,Plain cascade]"]
}


@pytest.fixture
def split(tmp_path):
    return make_split(
        write_phantoms(tmp_path / "all", 10, 0, (256, 128)), tmp_path / "split", folds=2, test_fraction=0.2
    )


@pytest.fixture
def command(quick, split, tmp_path):
    overrides = [o for o in quick[1:] if not o.startswith(("data.train", "train.output_dir"))]
    variants = {"plain": {}, ODD_NAME: {"overrides": ["optimizer.lr=1e-4"]}}
    (tmp_path / "study.py").write_text(
        "from dental.configs.common.study import study as defaults\n"
        f"study = defaults | dict(config='fast/panoramic', overrides={overrides}, variants={variants})\n"
    )
    return ["study", str(tmp_path / "study.py"), "--split", str(split.folder), "--out", str(tmp_path / "out")]


@pytest.fixture
def started(monkeypatch):
    """The stages that really ran."""
    jobs = []
    monkeypatch.setattr(study, "run_job", lambda job, run=study.run_job: jobs.append(job) or run(job))
    return jobs


def test_a_study_resumes_repeats_nothing_and_notices_changes(command, split, started, tmp_path, monkeypatch):
    def interrupt(trainer):
        if len(started) == 3 and trainer.iter == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "before_step", interrupt)
    assert main(command) == 130
    assert main(command) == 0
    assert [job.eval_only for job in started] == [False, True, False] + [False, True] * 3
    assert main(command) == 0 and len(started) == 9

    out = tmp_path / "out"
    rows = list(csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["variant"], row["runs"]) for row in rows] == [("plain", "2"), ("'" + ODD_NAME, "2")]
    assert r"=slow\_rate \| 50%" in (out / "results.md").read_text()
    assert r"50\%" in (out / "results.tex").read_text() and (out / "results.png").stat().st_size

    def folders(*overrides):
        return {run.folder for run in Study(command[1], out, overrides, split.folder, Cluster()).plan()}

    done = folders()
    assert done == set(out.glob("runs/*/*")) == folders("train.log_period=7")
    assert not done & folders("train.max_iter=3")
    coco = json.loads((tmp_path / "all.json").read_text())
    del coco["annotations"][0]
    (tmp_path / "all.json").write_text(json.dumps(coco))
    assert not done & folders()


def test_the_test_set_is_seen_once_and_only_after_training(command, split, started, monkeypatch):
    seen = []

    def evaluate(self, real=ChartEvaluator.evaluate):
        seen.append((started[-1].eval_only, self.truths[0].labels.source))
        return real(self)

    monkeypatch.setattr(ChartEvaluator, "evaluate", evaluate)
    assert main([*command, "study.only=[plain]", "study.folds=[1]"]) == 0
    assert seen == [(False, str(split.folds[1].val)), (True, str(split.folds[1].test))]


def test_runs_of_another_version_of_the_package_are_not_reused(command, split, tmp_path, monkeypatch):
    def folders():
        study.code_digest.cache_clear()
        return {run.folder for run in Study(command[1], tmp_path / "out", [], split.folder, Cluster()).plan()}

    (tmp_path / "package").mkdir()
    (tmp_path / "package/code.py").write_text("version = 1")
    monkeypatch.setattr(dental, "__path__", [str(tmp_path / "package"), *dental.__path__])
    before = folders()
    assert folders() == before
    (tmp_path / "package/code.py").write_text("version = 2")
    assert not folders() & before
    study.code_digest.cache_clear()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("study.only=[plane]", "Did you mean plain?"),
        ("train.seed=3", "study.seeds"),
        ("train.epoch=1", "train.epochs"),
        ("study.folds=[9]", "nothing to run"),
        ("study.label_counts=[0]", "takes whole numbers"),
        ("study.label_counts=[99]", "fewer than 99"),
        ("+study.variants.plain.baseline=plane", "Did you mean plain?"),
    ],
)
def test_a_bad_study_is_refused_before_any_run(command, started, capsys, setting, message):
    assert main([*command, setting]) == 1
    assert message in capsys.readouterr().err and not started


@pytest.mark.parametrize("config", sorted((SHIPPED / "studies").glob("*.py")), ids=lambda path: path.stem)
def test_shipped_studies_plan_distinct_runs_that_pretrain_on_their_own_fold(config, split, tmp_path):
    runs = Study(
        config,
        tmp_path / "out",
        ["study.seeds=[0]", "study.folds=[1]", "study.published=null", *FEW_LABELS.get(config.stem, ())],
        split.folder,
        Cluster(),
    ).plan()
    assert len({run.folder for run in runs}) == len(runs) >= 2
    for run in (run for run in runs if run.pretraining):
        pretraining = run.pretraining.load()
        assert load_dataset(pretraining.data.train).records == load_dataset(split.folds[1].train).records
        assert run.detector.load().train.init_checkpoint == f"{pretraining.train.output_dir}/backbone.pth"


def test_the_papers_rows_pretrain_from_the_published_file_and_from_no_other(split, tmp_path):
    def starts(*overrides):
        settings = ["study.folds=[0]", *overrides]
        runs = Study("studies/initialisations", tmp_path, settings, split.folder, Cluster()).plan()
        return {run.variant: run.pretraining.load().train.init_checkpoint for run in runs if run.pretraining}

    with pytest.raises(DentalError, match=r"study\.published=FILE"):
        starts()
    assert starts("study.published=simmim.pth") == {"UM-MAE": "simmim.pth", "SimMIM": "simmim.pth"}
    assert starts("study.only=[Random,Supervised]") == {}


def test_cross_validation_tests_each_picture_once_with_a_model_that_never_saw_it(command, started, tmp_path):
    folds = make_split(tmp_path / "all.json", tmp_path / "cv", protocol="cross-validation", folds=2)
    names = [record.name for record in load_dataset(tmp_path / "all.json").records]
    (tmp_path / "patients.csv").write_text("file,patient\n" + "".join(f"{name},same\n" for name in names))
    command[3] = str(folds.folder)
    assert main([*command, f"study.patients={tmp_path / 'patients.csv'}"]) == 0
    assert not any(job.load().data.val for job in started if not job.eval_only)
    tested = {job.load().data.val for job in started if job.eval_only}
    assert sorted(r.name for part in tested for r in load_dataset(part).records) == sorted(names)
    method = (tmp_path / "out/results.md").read_text()
    assert "on 10 test pictures" in method and "of the 2 patients" in method  # One in each fold.
    assert make_split(tmp_path / "all.json", tmp_path / "cv", protocol="cross-validation", folds=2) == folds


def test_fewer_labels_are_nested_paired_and_pretrained_on_all_pictures_once(split, tmp_path):
    only = "study.only=[Random,Random + SimMIM]"
    settings = ["study.folds=[0]", "study.label_counts=[1,3,all]", only]
    runs = Study("studies/pretraining", tmp_path, settings, split.folder, Cluster()).plan()
    seen = {}
    for run in runs:
        (loaded,) = study.sets_of(run.detector.load(), "train")
        names = {record.name for record in loaded.usable}
        assert seen.setdefault((run.seed, run.count), names) == names and len(names) == run.trained_on
    assert all(seen[seed, 1] < seen[seed, 3] < seen[seed, None] for seed in range(3))
    assert len({frozenset(seen[seed, 1]) for seed in range(3)}) > 1
    assert len({tuple(run.pretraining.overrides) for run in runs if run.pretraining}) == 1


def test_unlabelled_pictures_may_not_hold_a_test_picture(split, tmp_path):
    settings = [
        "study.label_counts=[all]",
        "study.only=[Random + SimMIM]",
        f"pretrain.data.extra=[{tmp_path / 'all'}]",
    ]
    with pytest.raises(DentalError, match="must not see"):
        Study("studies/pretraining", tmp_path, settings, split.folder, Cluster()).plan()


def test_label_counts_and_external_sets_get_their_rows_and_legible_plots(command, tmp_path, legible):
    other = write_phantoms(tmp_path / "other", 2, 5, (256, 128))
    assert main([*command, "study.folds=[0]", "study.label_counts=[2,all]", f"study.external=[{other}]"]) == 0
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["labelled"], row["external set"], row["baseline"]) for row in rows] == [
        (count, name, "plain") for name in ("", "other") for count in ("2", "4") * 2
    ]
    assert (
        "findings F1 difference low" in rows[0] and "## On other" in (tmp_path / "out/results.md").read_text()
    )
    assert {"labels", "labels-other", "results", "results-other", "losses", "confusion"} <= legible
    assert (tmp_path / "out/labels.pdf").read_bytes().count(b"/Subtype /Image") == 0
