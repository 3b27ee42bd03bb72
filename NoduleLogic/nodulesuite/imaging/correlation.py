"""Sliding a pattern over a larger image."""

from nodulesuite.imaging.volume import Array


def correlated(field: Array, pattern: Array) -> Array:
    """The sum of products for each place at which the pattern lies wholly in the field."""
    from scipy import fft

    sums: Array = fft.irfftn(fft.rfftn(field) * fft.rfftn(pattern, field.shape).conj(), field.shape)
    return sums[tuple(slice(size - width + 1) for size, width in zip(field.shape, pattern.shape, strict=True))]
