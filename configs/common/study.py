"""What every study defines."""

study = dict(
    config="",  # The detector's config, unless a variant names its own.
    overrides=[],  # For every variant's detector.
    # Name to dict(config=..., overrides=[...], pretrain=dict(config=..., overrides=[...])), each key
    # optional. The others are compared with the first.
    variants={},
    published=None,  # A file of weights that every pre-training starts from; by default its config's own.
    only=None,  # A list of the variants to run; all by default.
    seeds=[0],
    folds=None,  # A list of the folds to run; all by default.
    patient_pattern=None,  # Test pictures whose names give the same match are resampled together.
    patients=None,  # So are those of one patient in this table, as `dental split --patients` takes it.
)
