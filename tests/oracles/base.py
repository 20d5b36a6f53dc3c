"""What an oracle states: textbook formulas in mpmath, and the parameters to try them on."""

from mpmath import mp

ORACLES = {}


class Oracle:
    """One distribution in exact arithmetic. Its parameters are attributes.

    A subclass writes `support`, `log_prob`, `lower_tail`, `upper_tail`, `icdf`, `isf` and the
    statistics. It shares no code with the family.
    """

    family = None
    # Derivatives are central differences that spend a third of these on the step.
    digits = 90
    # Every test runs on the typical parameter sets. Accuracy is also tested on the extreme ones.
    typical = ()
    extreme = ()
    # More extreme ones, for `make test-thorough` alone because the oracle is slow on them.
    slow = ()
    # For each parameter, the least and greatest magnitude that Hypothesis tries.
    magnitudes = {}
    # Draws 5 to 7 of seed 2027 with the first typical parameters. Users rely on these.
    pinned_draws = ()
    # The operations that the family integrates or sums, and so has to 1e-9.
    integrals = ()
    # The same for sums and integrals that are short enough to be compiled.
    series = ()
    # Whether `make test` runs only the core tests, on the first typical parameters.
    brief = False
    # The share of result / input below which the oracle cannot tell a derivative from 0.
    resolution = 0
    # For a parameter that follows the data's unit otherwise than its name suggests, the power.
    unit_powers = {}
    # Whether rescaled data have no distribution in the family.
    is_unitless = False

    def __init_subclass__(cls):
        if "family" in vars(cls):
            ORACLES[cls.family.family] = cls

    @classmethod
    def digits_for(cls, inputs):
        """Enough that a difference's step in loc is far below the scale, and yet is seen."""
        if not inputs.get("loc") or "scale" not in inputs:
            return cls.digits
        decades = abs(mp.log10(abs(mp.mpf(inputs["loc"])) / inputs["scale"]))
        return max(cls.digits, 4 * int(decades) + 60)

    @classmethod
    def neighbours(cls, inputs):
        """Inputs within an ulp of these, whose exact answers are as good as theirs."""
        return []

    @classmethod
    def arranged(cls, parameters):
        """Parameters that were drawn one by one, put so as to meet the rules between them."""
        return parameters

    def __init__(self, **parameters):
        vars(self).update({name: mp.mpf(number) for name, number in parameters.items()})

    def support(self):
        return -mp.inf, mp.inf

    def marks(self):
        """The points at which the density has a kink or turns sharply. Integrals split there."""
        return []

    def lower_end(self):
        return self.support()[0]

    def upper_end(self):
        return self.support()[1]

    def prob(self, x):
        return mp.exp(self.log_prob(x))

    def cdf(self, x):
        return _tail(self.lower_tail, self.upper_tail, x)

    def sf(self, x):
        return _tail(self.upper_tail, self.lower_tail, x)

    def log_cdf(self, x):
        return _log_tail(self.lower_tail, self.upper_tail, x)

    def log_sf(self, x):
        return _log_tail(self.upper_tail, self.lower_tail, x)

    def stddev(self):
        return mp.sqrt(self.variance())

    def median(self):
        return self.icdf(mp.mpf(0.5))


def _tail(tail, other, x):
    # Near 1, keep enough bits of the other tail for a finite difference to resolve them.
    share = tail(x)
    return share if share < 0.5 else mp.fsub(1, other(x), prec=mp.prec + 3000)


def _log_tail(tail, other, x):
    share = tail(x)
    return mp.log(share) if share < 0.5 else mp.log1p(-other(x))
