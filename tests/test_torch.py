"""The PyTorch adapter. `make test-torch` runs this in an environment that has PyTorch."""

import pickle
import subprocess
import sys

import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

import variate
import variate.torch as vt
from variate import InvalidInput


def leaf(numbers, dtype=torch.float64):
    return torch.tensor(numbers, dtype=dtype, requires_grad=True)


def spread(root):
    return root @ root.mT


ROOT = [[1.2, 0.3], [-0.4, 0.9]]
# Each is a function of tensors, and the numbers to call it with.
SCALAR = {
    "pareto": (vt.Pareto, [0.5, 0.75], 3),
    "laplace": (vt.Laplace, [[0.1], [0.3]], [1, 2]),
    "gamma": (vt.Gamma, [0.7, 4], 2),
    "beta": (vt.Beta, 2, [1.5, 3]),
    "student_t": (vt.StudentT, 5, [0, 1], 2),
    "shared": (lambda x: vt.Normal(x, x), [1, 2]),
    "listed": (lambda a, b: vt.Normal([a, 0.5], b), 1, 2),
    "truncated": (lambda a, b: vt.Truncated(vt.Normal(a, 2), lower=b, upper=9), [0, 1], -1),
    "transformed": (
        lambda a, b: vt.Transformed(vt.Logistic(a, 0.3), [vt.Affine(0, b), variate.Exp()]),
        [0, 1],
        0.5,
    ),
    "mixture": (
        lambda w, a: vt.Mixture([(w, vt.Normal(a, 1)), (2, vt.Normal(1, 2))]),
        [1, 3],
        -1,
    ),
}
VECTOR = {
    "normal": (lambda a, b: vt.MultivariateNormal(a, spread(b)), [[0, 1], [2, 3]], ROOT),
    "normal by its factor": (
        lambda a, b: vt.MultivariateNormal(a, scale_tril=b.tril()),
        [0, 1],
        ROOT,
    ),
    "low rank": (vt.LowRankMultivariateNormal, [0, 1], [[1], [0.5]], [0.5, 2]),
    "dirichlet": (vt.Dirichlet, [[1.5, 2, 7], [3, 1, 2]]),
    "wishart": (lambda a, b: vt.Wishart(a, spread(b)), 4.5, ROOT),
}
# Only the densities and draws of these are checked.
FURTHER = {
    "t": (lambda a, b, c: vt.MultivariateStudentT(a, b, spread(c)), [3, 8], [0, 1], ROOT),
    "relaxed": (lambda a, b: vt.RelaxedOneHotCategorical(a, logits=b), 0.8, [0, 1, -1]),
    "independent": (lambda a, b: vt.Independent(vt.Gamma(a, b), 1), [[1, 2], [3, 4]], 2),
    "logistic normal": (lambda a: vt.Transformed(vt.Normal(a, 1), [vt.StickBreaking()]), [0, 1]),
    "copula": (
        lambda a, r, df: vt.Copula([vt.Gamma(a, 1), vt.Laplace(0, a)], [[1, r], [r, 1]], df),
        2,
        0.5,
        4,
    ),
    "lkj": (lambda a: vt.LKJCholesky(3, a), [0.7, 2]),
}
CONTINUOUS = SCALAR | VECTOR | FURTHER


def case(name):
    make, *numbers = CONTINUOUS[name]
    return make, tuple(map(leaf, numbers))


@pytest.mark.parametrize("name", CONTINUOUS)
def test_gradients_of_densities_and_sobol_draws(name):
    make, inputs = case(name)
    value = make(*inputs).sample((3,), seed=1)
    assert gradcheck(lambda *x: make(*x).log_prob(value), inputs)
    assert gradcheck(lambda *x: make(*x).rsample((3,), seed=2, generator="sobol"), inputs)


@pytest.mark.parametrize("name", SCALAR)
def test_a_random_draw_moves_with_its_quantile(name):
    """A draw by rejection is not a smooth function of its parameters, so gradcheck cannot judge."""
    make, inputs = case(name)
    draws = make(*inputs).rsample((3,), seed=2)
    quantiles = make(*inputs).icdf(make(*inputs).cdf(draws).detach())
    assert_close(*(torch.autograd.grad(x.square().sum(), inputs) for x in (draws, quantiles)))


@pytest.mark.parametrize("name", SCALAR | VECTOR)
def test_gradients_of_entropy_and_divergence(name):
    make, inputs = case(name)
    assert gradcheck(lambda *x: make(*x).entropy(), inputs)
    others = tuple(
        (x.detach() * (0.9 if name == "pareto" else 1.1)).requires_grad_() for x in inputs
    )
    count = len(inputs)
    assert gradcheck(
        lambda *x: vt.kl_divergence(make(*x[:count]), make(*x[count:])), inputs + others
    )


@pytest.mark.parametrize("operation", ["log_prob", "cdf", "log_sf", "icdf"])
@pytest.mark.parametrize("name", SCALAR)
def test_gradients_in_the_value_too(name, operation):
    make, inputs = case(name)
    value = leaf([[[0.8]], [[0.9]]])
    assert gradcheck(lambda v, *x: getattr(make(*x), operation)(v), (value, *inputs))


def test_a_discrete_family_has_gradients_but_not_in_its_draws():
    rate = leaf([2, 30])
    assert gradcheck(lambda x: vt.Poisson(x).log_prob(torch.tensor([[1], [25]])), (rate,))
    counts = vt.Poisson(rate)
    assert not counts.has_rsample
    assert not counts.sample((2,)).requires_grad
    with pytest.raises(InvalidInput, match="discrete"):
        counts.rsample().sum().backward()


def test_gradients_of_classes():
    logits, other = leaf([[0, 1, -1], [2, 0, 0.5]]), leaf([0.2, 0.3, 0.5])
    chosen = vt.Categorical(logits=logits).sample((4,))
    assert gradcheck(lambda x: vt.Categorical(logits=x).log_prob(chosen), (logits,))
    assert gradcheck(lambda x: vt.Categorical(logits=x).entropy(), (logits,))
    assert gradcheck(lambda x: vt.Multinomial(5, x).log_prob([1, 0, 4]), (other,))
    assert gradcheck(
        lambda x, y: vt.Categorical(logits=x).kl_divergence(vt.Categorical(y)), (logits, other)
    )


def test_values_are_the_librarys_and_agree_with_torchs():
    a, b, x = leaf([0.5, 3]), leaf(2), leaf([0.1, 4])
    ours, theirs = vt.Gamma(a, b).log_prob(x), torch.distributions.Gamma(a, b).log_prob(x)
    assert ours.tolist() == variate.Gamma([0.5, 3], 2).log_prob([0.1, 4]).tolist()
    assert_close(*(torch.autograd.grad(y.sum(), (a, b, x)) for y in (ours, theirs)))
    p, q = vt.Normal(a, 1), vt.Laplace(0, b)
    assert_close(torch.distributions.kl_divergence(p, q), p.kl_divergence(q), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_results_and_gradients_keep_the_type(dtype):
    loc = leaf([0, 1], dtype)
    result = vt.Normal(loc, 2).log_prob(torch.tensor([1, 2]))
    result.sum().backward()
    assert (result.dtype, loc.grad.dtype, loc.grad.tolist()) == (dtype, dtype, [0.25, 0.25])
    assert vt.Normal(0, 1).mean.dtype == torch.get_default_dtype()


def test_draws_follow_torchs_seed():
    normal = vt.Normal(0, 1)
    torch.manual_seed(1)
    first, second = normal.sample((3,)), normal.sample(torch.Size([3]))
    torch.manual_seed(1)
    assert normal.sample(3).tolist() == first.tolist() != second.tolist()


def test_one_object_follows_an_optimiser():
    data, loc = torch.tensor([1.0, 2, 6]), torch.nn.Parameter(torch.zeros(()))
    model, optimiser = vt.Normal(loc, 1), torch.optim.SGD([loc], lr=0.5)
    for _ in range(30):
        optimiser.zero_grad()
        (-model.log_prob(data).mean()).backward()
        optimiser.step()
    assert_close(model.mean.detach(), torch.tensor(3.0))
    assert pickle.loads(pickle.dumps(model)).loc == loc


def test_a_result_that_is_not_used_gives_no_nan():
    scale = leaf(1)
    vt.Pareto(scale, 2).icdf(torch.tensor([0.75, 1]))[0].backward()
    assert scale.grad == 2


def test_a_change_before_the_backward_pass_is_refused():
    value = torch.ones(3, dtype=torch.float64)
    result = vt.Normal(leaf(0), 1).log_prob(value).sum()
    value += 1
    with pytest.raises(RuntimeError, match="inplace"):
        result.backward()


def test_bad_arguments_are_refused_at_once():
    with pytest.raises(InvalidInput, match=r"scale\[1\] must be greater than 0"):
        vt.Normal(0, leaf([1, -1]))
    with pytest.raises(TypeError, match="locc"):
        vt.Normal(0, 1, locc=2)


def test_the_library_alone_does_not_import_torch():
    check = "import sys, variate, variate.main; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    "policy",
    [
        lambda x: vt.Dirichlet(x / 60),
        lambda x: vt.Beta(x / 10, x / 10),
        lambda x: vt.Transformed(vt.Normal(0, x), [vt.Tanh()]),
    ],
)
def test_float32_draws_stay_inside_the_support(policy):
    x = leaf([3.0] * 5, torch.float32)
    draws = policy(x).rsample((2000,), seed=1)
    log_probs = policy(x).log_prob(draws)
    log_probs.mean().backward()
    assert draws.dtype == torch.float32
    assert_close(draws, policy(x.double()).sample((2000,), seed=1).float())
    assert log_probs.isfinite().all()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("name", ["Categorical", "OneHotCategorical", "Bernoulli"])
@pytest.mark.parametrize("given", ["probs", "logits"])
def test_chances_and_draws_come_in_the_forms_that_torch_has(name, given):
    arguments = {given: leaf([[0.2, 0.3, 0.4], [0.1, 0.9, 0.5]])}
    ours, theirs = (getattr(x, name)(**arguments) for x in (vt, torch.distributions))
    other = "logits" if given == "probs" else "probs"
    assert_close(getattr(ours, other), getattr(theirs, other))
    assert getattr(ours, other).requires_grad
    assert ours.sample().dtype == theirs.sample().dtype
