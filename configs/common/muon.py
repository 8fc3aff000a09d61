"""The optimiser of the small models: on a few hundred radiographs it needs far fewer steps than AdamW."""

from detectron2.config import LazyCall as L

from dental.engine.muon import Muon
from dental.engine.solver import parameter_groups

optimizer = L(Muon)(
    params=L(parameter_groups)(lr="${..lr}", backbone_factor=0.5), lr=2.5e-3, weight_decay=0.05
)
