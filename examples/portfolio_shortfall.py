"""A portfolio's expected shortfall, from heavy-tailed marginals that a t copula joins.

It fits each asset's returns and then their dependence, and simulates with Sobol draws. Each seed
scrambles the points afresh, so the spread over a few seeds gives a standard error.

It calls the service at VARIATE_URL, with VARIATE_API_KEY if that is set.
"""

import os

import httpx
import numpy as np
import pyarrow as pa

url, key = os.getenv("VARIATE_URL", "http://127.0.0.1:8000"), os.getenv("VARIATE_API_KEY")
headers = {"Authorization": f"Bearer {key}"} if key else {}
service = httpx.Client(base_url=f"{url}/v1/", headers=headers, timeout=60)

HOLDINGS = np.array([50, 30, 20])
LEVEL, POINTS, SEEDS = 0.99, 2**13, 8


def call(operation, **request):
    return service.post(operation, json=request).raise_for_status().json()


def draws(distribution, count, **options):
    """One row of returns for each draw."""
    request = {"distribution": distribution, "sample_shape": [count], **options}
    accept = {"Accept": "application/vnd.apache.arrow.stream"}
    reply = service.post("sample", json=request, headers=accept).raise_for_status()
    column = pa.ipc.open_stream(reply.content).read_all()["sample"].combine_chunks()
    return column.flatten().to_numpy().reshape(count, -1)


def shortfall(distribution, generator="sobol"):
    """The mean loss beyond the level's quantile, and the standard error of that estimate."""
    estimates = []
    for seed in range(SEEDS):
        losses = np.sort(-draws(distribution, POINTS, seed=seed, generator=generator) @ HOLDINGS)
        estimates.append(losses[round(LEVEL * POINTS) :].mean())
    return np.mean(estimates), np.std(estimates, ddof=1) / SEEDS**0.5


# Eight years of daily returns.
truth = {
    "family": "copula",
    "marginals": [
        {"family": "student_t", "df": df, "loc": 0, "scale": scale}
        for df, scale in ((4, 0.008), (5, 0.012), (4.5, 0.015))
    ],
    "correlation": [[1, 0.6, 0.5], [0.6, 1, 0.7], [0.5, 0.7, 1]],
    "df": 4,
}
returns = draws(truth, 2000, seed=100)

marginals = [call("fit", family="student_t", value=x.tolist())["distribution"] for x in returns.T]
independent = {"family": "copula", "marginals": marginals, "correlation": np.eye(3).tolist()}

# The marginals stay as they are. A start that has a df makes it a t copula.
dependence = call("fit", start=independent | {"df": 10}, value=returns.tolist())
model = dependence["distribution"]

estimate, error = shortfall(model)
print(f"the copula's df: {model['df']:.2f}")
print(f"the df's standard error: {dependence['standard_error']['df']:.2f}")
print(f"expected shortfall: {estimate:.4f}")
print(f"its standard error: {error:.4f}")
print(f"with random draws: {shortfall(model, 'random')[1]:.4f}")
print(f"true expected shortfall: {shortfall(truth)[0]:.4f}")
print(f"if the assets were independent: {shortfall(independent)[0]:.4f}")
