"""The normal's tail at the working precision, however far out."""

from mpmath import mp


def mills_ratio(z):
    """Φ(-z) / φ(z) for z ≥ 0."""
    if z < 60 + mp.prec / 8:
        with mp.extraprec(30):
            return mp.ncdf(-z) / mp.npdf(z)
    total, term, n = 0, 1 / z, 1
    while total + term != total:
        total, term, n = total + term, -term * n / z**2, n + 2
    return total


def normal_sf(z):
    tail = mp.npdf(z) * mills_ratio(abs(z))
    return tail if z >= 0 else 1 - tail
