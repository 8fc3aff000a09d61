"""What every study defines."""

study = dict(
    config="",  # The detector's config, unless a variant names its own.
    overrides=[],  # For every variant's detector.
    # Name to dict(config=..., overrides=[...], pretrain=dict(config=..., overrides=[...]), baseline=...,
    # label_counts=[...]), each key optional. The baseline is by default the first variant.
    variants={},
    label_counts=["all"],  # Such as [16, 64, all]: train on so many radiographs, which the seed draws.
    external=[],  # Further labelled sets to test every run on, such as other clinics'.
    pretrain_once=False,  # Whether the seeds share one pre-training.
    published=None,  # A file of weights that every pre-training starts from; by default its config's own.
    only=None,  # A list of the variants to run; all by default.
    seeds=[0],
    folds=None,  # A list of the folds to run; all by default.
    patient_pattern=None,  # Test pictures whose names give the same match are resampled together.
    patients=None,  # So are those of one patient in this table, as `dental split --patients` takes it.
)
