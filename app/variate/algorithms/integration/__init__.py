"""The one quadrature and the one summation behind moments, entropies, layers and divergences.

Most callers need only `density.Restricted`. Beneath it are `driver.integrate` and `sums.add_up`.
"""
