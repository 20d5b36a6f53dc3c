"""Fits a log-normal posterior to a Pareto tail index, by the service's gradients alone.

The prior is conjugate, so the exact posterior is there to compare with.

It calls the service at VARIATE_URL, with VARIATE_API_KEY if that is set.
"""

import os

import httpx
import numpy as np

url, key = os.getenv("VARIATE_URL", "http://127.0.0.1:8000"), os.getenv("VARIATE_API_KEY")
headers = {"Authorization": f"Bearer {key}"} if key else {}
service = httpx.Client(base_url=f"{url}/v1/", headers=headers)


def call(operation, **request):
    return service.post(operation, json=request).raise_for_status().json()


STEPS, DRAWS = 60, 128
model = {"family": "pareto", "scale": 1}
data = call("sample", distribution=model | {"alpha": 2.5}, sample_shape=[200], seed=1)["result"]
prior = {"family": "gamma", "concentration": 2, "rate": 1}
q = {"family": "log_normal", "loc": 0.0, "scale": 0.05}

for step in range(STEPS):
    # The bound is E[log likelihood] - KL(q ‖ prior). Draws come as a column, one for each model.
    draws = call("sample/gradient", distribution=q, sample_shape=[DRAWS, 1], seed=2 + step)
    models = model | {"alpha": draws["result"]}
    score = call("log_likelihood/gradient", distribution=models, value=data, wrt=["alpha"])
    penalty = call("kl_divergence/gradient", p=q, q=prior, wrt=["p.loc", "p.scale"])
    derivative = {
        name: np.mean(np.multiply(score["gradient"]["alpha"], draws["gradient"][name]))
        - penalty["gradient"][f"p.{name}"]
        for name in ("loc", "scale")
    }
    # A natural gradient step: each derivative divided by its Fisher information.
    rate = 1 / (2 + step / 4)
    q["loc"] += rate * q["scale"] ** 2 * derivative["loc"]
    q["scale"] *= np.exp(rate * q["scale"] * derivative["scale"] / 2)

exact = prior | {"concentration": 2 + len(data), "rate": 1 + np.log(data).sum()}
for name, distribution in (("fitted", q), ("exact", exact)):
    for statistic in ("mean", "stddev"):
        print(f"{name} {statistic}: {call(statistic, distribution=distribution)['result']:.4f}")
print(f"KL from the exact posterior: {call('kl_divergence', p=q, q=exact)['result']:.5f}")
