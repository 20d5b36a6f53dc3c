"""The distributions of vectors and matrices that the generic suite runs on, each with a point.

The first case of each family is a typical one, and the others are where textbook formulas fail.
"""

from math import inf

import numpy as np

from tests.oracles.multivariate_standard import FIXED, leaves, with_leaves

LOC, POINT = [0.5, -1.0, 2.0], [1.25, 0.5, 1.0]
COVARIANCE = [[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]]
OTHER = [[1.5, -0.4, 0.1], [-0.4, 0.8, 0.3], [0.1, 0.3, 2.5]]
TRIL = [[1.5, 0, 0], [-0.5, 0.75, 0], [0.25, 2.0, 0.5]]
UNITS = np.array([1e-70, 1, 1e60])
FAR_APART = np.multiply(COVARIANCE, np.outer(UNITS, UNITS))
SIMPLEX, LOGITS = [0.25, 0.125, 0.625], [0.5, -1.0, 2.0]


def case(family, point, **fields):
    return {"family": family, **fields}, point


def normal(point=POINT, loc=LOC, **fields):
    return case("multivariate_normal", point, loc=loc, **fields)


def low_rank(factor, diagonal, point=POINT):
    return case(
        "low_rank_multivariate_normal", point, loc=LOC, cov_factor=factor, cov_diag=diagonal
    )


def student(df, point=POINT, **fields):
    return case("multivariate_student_t", point, df=df, loc=LOC, **fields)


def with_classes(family, point, **fields):
    forms = [
        {"logits": LOGITS},
        {"probs": [2.0, 5.0, 1.5]},
        {"logits": [-60.0, 0.0, -50.0]},
        {"probs": [1e-30, 3.0, 1e-25]},
        {"logits": [1e12, 1e12 + 1, 1e12 - 2]},
        {"probs": [1e308, 1.5e308, 1e307]},
    ]
    return [case(family, point, **fields, **form) for form in forms]


PLAIN = [
    normal(covariance_matrix=COVARIANCE),
    normal(precision_matrix=OTHER),
    normal(scale_tril=TRIL),
    normal(POINT * UNITS, LOC * UNITS, covariance_matrix=FAR_APART),
    normal(POINT / UNITS, LOC / UNITS, precision_matrix=FAR_APART),
    normal([1e9 + 0.5, 1], [1e9, 0], covariance_matrix=[[1, 0.999999], [0.999999, 1]]),
    normal([3.0], [1.0], covariance_matrix=[[4.0]]),
    low_rank([[1.0], [0.5], [-2.0]], [0.5, 0.25, 1.5]),
    low_rank([[1.0, 0.3], [0.5, -1], [-2.0, 0.7]], [1e-20, 0.25, 1.5]),
    low_rank([[1.0, 0.3], [0.5, -1], [-2.0, 0.7]], [1e-12, 1e-18, 1.5]),
    low_rank([[1.0], [0.5], [-2.0]], [1e-8, 2e-8, 3e-8], [1.5, -0.5001, 0.0]),
    low_rank([[1.0, 0.3], [0.5, -1], [-2.0, 0.7]], [1e-10] * 3, [1.8, -1.5, 0.70001]),
    student(4.5, scale_matrix=COVARIANCE),
    student(1e12, scale_tril=TRIL),
    student(1e-3, [1e170, 2e170, -1e170], scale_matrix=OTHER),
    student(3, [1e170, 2e170, -1e170], scale_matrix=OTHER),
    case("multivariate_student_t", POINT * UNITS, df=1e-3, loc=LOC * UNITS, scale_matrix=FAR_APART),
    *with_classes("categorical", 1),
    case("categorical", 0, logits=[-900.0, 3.0, 1.0, -inf]),
    case("categorical", 2, probs=[0.25, 0.125, 0.5, 1e-300]),
    *with_classes("one_hot_categorical", [0, 1, 0]),
    *with_classes("relaxed_one_hot_categorical", SIMPLEX, temperature=0.5),
    case("relaxed_one_hot_categorical", [1e-200, 0.5, 0.5], temperature=30, logits=LOGITS),
    *with_classes("multinomial", [3, 5, 4], total_count=12),
    case("multinomial", [0, 400, 0], total_count=400, logits=[-60.0, 0.0, -50.0]),
    case("multinomial", [80, 300, 20], total_count=400, probs=[0.2, 0.7, 0.1]),
    case("multinomial", [2000010000, 999995000, 4999995000], total_count=8e9, probs=SIMPLEX),
    case("multinomial", [5, 1995], total_count=2000, logits=[-750.0, 0.0]),
    case("dirichlet", SIMPLEX, concentration=[1.5, 2.0, 7.0]),
    case("dirichlet", SIMPLEX, concentration=[2e9, 1e9, 5e9]),
    case("dirichlet", [0.2, 0.3, 0.5], concentration=[2e7, 3.001e7, 5e7]),
    case("dirichlet", [1e-200, 0.5, 0.5], concentration=[1e-6, 3e-6, 1e-5]),
    case("dirichlet", [1e-9, 1 - 2e-9, 1e-9], concentration=[0.5, 1e9, 2.0]),
    case("dirichlet", SIMPLEX, concentration=[1e-7, 3.0, 1e-9]),
    case("dirichlet_multinomial", [0, 4, 5], total_count=9, concentration=[0.5, 2.0, 7.0]),
    case("dirichlet_multinomial", [3, 4, 2], total_count=9, concentration=[2e12, 1e12, 5e12]),
    case("dirichlet_multinomial", [2e9, 1e9, 5e9], total_count=8e9, concentration=[0.5, 2.0, 7.0]),
    case("dirichlet_multinomial", [2e9, 1e9, 5e9], total_count=8e9, concentration=[2e9, 1e9, 5e9]),
    case("dirichlet_multinomial", [0, 9, 0], total_count=9, concentration=[1e-20, 2.0, 1e-22]),
    case("dirichlet_multinomial", [0, 9, 0], total_count=9, concentration=[1.0, 1e20, 30.0]),
    case("dirichlet_multinomial", [0, 9, 0], total_count=9, concentration=[1e-6, 3e-6, 1e-5]),
    case("wishart", OTHER, df=5.5, covariance_matrix=COVARIANCE),
    case("wishart", COVARIANCE, df=3.25, scale_tril=TRIL),
    case("wishart", COVARIANCE, df=2.000001, precision_matrix=OTHER),
    case("wishart", np.multiply(OTHER, 2.0**33), df=2.0**33 + 5e4, covariance_matrix=OTHER),
    case("wishart", 3 * FAR_APART, df=4.5, covariance_matrix=FAR_APART),
    case("lkj_cholesky", [[1, 0, 0], [0.6, 0.8, 0], [0.48, -0.64, 0.6]], dim=3, concentration=2.5),
    case("lkj_cholesky", np.eye(4), dim=4, concentration=1e9),
    case("lkj_cholesky", [[1, 0], [0.6, 0.8]], dim=2, concentration=1e-5),
]


def fields_of(family, **fields):
    return {"family": family, **fields}


def independent(point, base, count=1):
    return case("independent", point, base=base, reinterpreted_batch_ndims=count)


def mixture(point, *pairs):
    return case("mixture", point, components=[{"weight": w, "distribution": x} for w, x in pairs])


def transformed(point, base, *steps):
    steps = [{"type": step} if isinstance(step, str) else step for step in steps]
    return case("transformed", point, base=base, transforms=steps)


def copula(point, **fields):
    marginals = [
        fields_of("normal", loc=0.5, scale=2.0),
        fields_of("logistic", loc=-1.0, scale=0.75),
    ]
    return case("copula", point, marginals=marginals, correlation=[[1, 0.6], [0.6, 1]], **fields)


FIRST, SECOND = normal(covariance_matrix=COVARIANCE)[0], student(5.5, scale_tril=TRIL)[0]
NORMALS = fields_of("normal", loc=LOC, scale=[0.5, 1.0, 1.5])
AFFINE = {"type": "affine", "loc": POINT, "scale": [2.0, -0.5, 3.0]}
COMPOSED = [
    independent(POINT, NORMALS),
    independent([POINT, LOC], fields_of("normal", loc=[[0.5], [1.5]], scale=[0.5, 1.0, 1.5]), 2),
    independent(POINT, fields_of("normal", loc=LOC, scale=2.0)),
    independent([1, 0], fields_of("categorical", logits=[LOGITS, POINT])),
    independent([POINT, LOC], normal(loc=[LOC, SIMPLEX], covariance_matrix=OTHER)[0]),
    mixture(POINT, (1.0, FIRST), (3.0, SECOND)),
    mixture([90.0, 0, 0], (1e-200, FIRST), (3.0, independent(POINT, NORMALS)[0])),
    mixture(
        1,
        (1.0, fields_of("categorical", probs=SIMPLEX)),
        (2.0, fields_of("categorical", logits=LOC)),
    ),
    transformed([0.5, -0.25, 0.9], FIRST, AFFINE | {"scale": [0.2, -0.5, 0.3]}, "tanh"),
    transformed(POINT, FIRST, AFFINE),
    transformed([0.25, 0.125, 0.5, 0.125], NORMALS, "stick_breaking"),
    transformed([0.5, 1e-200, 0.25, 0.25], FIRST, AFFINE, "stick_breaking"),
    transformed(
        [0.5, 0.25, 1.25],
        fields_of("dirichlet", concentration=POINT),
        {"type": "affine", "loc": 0.0, "scale": 2.0},
    ),
    copula([1.25, -2.0], df=4.0),
    copula([1.25, -2.0]),
    copula([200.0, -900.0]),
    copula([80.0, -2.0], df=2.5),
    copula([80.0, -30.0], df=60.0),
]
CASES = PLAIN + COMPOSED
TYPICAL = list({fields["family"]: (fields, point) for fields, point in reversed(CASES)}.values())


def large_case(family, size):
    """A typical distribution whose events have this length."""
    random = np.random.default_rng(size)
    vector, factor = random.normal(size=size), random.normal(size=(size, 2 * size))
    matrix, shapes = factor @ factor.T / size, random.uniform(0.5, 3, size)
    fields = {
        "categorical": {"logits": vector},
        "one_hot_categorical": {"probs": shapes},
        "relaxed_one_hot_categorical": {"temperature": 0.8, "logits": vector},
        "multinomial": {"total_count": 50, "logits": vector},
        "dirichlet": {"concentration": shapes},
        "dirichlet_multinomial": {"total_count": 50, "concentration": shapes},
        "multivariate_normal": {"loc": vector, "covariance_matrix": matrix},
        "low_rank_multivariate_normal": {
            "loc": vector,
            "cov_factor": factor[:, :9],
            "cov_diag": shapes,
        },
        "multivariate_student_t": {
            "df": 6,
            "loc": vector,
            "scale_tril": np.linalg.cholesky(matrix),
        },
        "wishart": {"df": size + 4, "precision_matrix": matrix},
        "lkj_cholesky": {"dim": size, "concentration": 1.5},
    }
    if family in fields:
        return {"family": family, **fields[family]}
    gaussian, root = large_case("multivariate_normal", size), np.sqrt(np.diag(matrix))
    marginals = [fields_of("logistic", loc=x, scale=y) for x, y in zip(vector, shapes, strict=True)]
    return {
        "independent": independent(0, fields_of("gumbel", loc=vector, scale=shapes))[0],
        "mixture": mixture(0, (1.0, gaussian), (2.0, gaussian | {"loc": shapes}))[0],
        "transformed": transformed(
            0, gaussian, {"type": "affine", "loc": vector, "scale": shapes}, "softplus"
        )[0],
        "copula": fields_of(
            "copula", marginals=marginals, correlation=matrix / np.outer(root, root)
        ),
    }[family]


def batch_of(fields, count):
    """Several distributions like this one, which is the first, and the batch of them all."""
    numbers = {k: x for k, x in leaves(fields).items() if not k.endswith(FIXED)}
    each = [
        {path: _varied(path, x, number) for path, x in numbers.items()} for number in range(count)
    ]
    stacked = {path: np.stack([one[path] for one in each]) for path in numbers}
    return [with_leaves(fields, one) for one in each], with_leaves(fields, stacked)


def _varied(path, x, number):
    factor = 1 + 0.1 * number * np.random.default_rng(number).random(x.shape[-1:])
    if path.endswith("correlation"):
        return x + 0.1 * number * (np.eye(len(x)) - x)
    return x * (np.outer(factor, factor) if path.endswith("matrix") else factor)
