"""Which teeth a restoration lies on."""

from collections.abc import Sequence

from dental.imaging.masks import Patch


def teeth_under(restoration: Patch, teeth: Sequence[Patch]) -> list[int]:
    """Indices of the teeth that carry it: one for a filling, several for a bridge, none for an implant.

    A tooth counts if it is the main one, or if the restoration covers a good part of it. A neighbour
    whose outline merely overlaps does not.
    """
    shared = [restoration.overlap(tooth) for tooth in teeth]
    most = max(shared, default=0)
    return [
        index
        for index, (pixels, tooth) in enumerate(zip(shared, teeth, strict=True))
        if pixels and ((pixels == most and pixels >= 0.25 * restoration.area) or pixels >= 0.15 * tooth.area)
    ]
