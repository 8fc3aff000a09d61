"""The four initialisations without restorations (the paper's Table 1)."""

from .initialisations import study

study.overrides = [
    "data.rename={direct restoration: null, indirect restoration: null, root canal therapy: null}"
]
