"""Prices the reinsurance layer 150 above 50 from large losses, and bounds the 1-in-200 loss.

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


# Losses above 10. Those that reached the policy limit are known only to be that large.
LIMIT = 300
truth = {"family": "generalized_pareto", "loc": 10, "scale": 7, "concentration": 0.5}
losses = np.array(call("sample", distribution=truth, sample_shape=[400], seed=1)["result"])

fit = call(
    "fit",
    family="generalized_pareto",
    fixed={"loc": 10},
    value=np.minimum(losses, LIMIT).tolist(),
    censored=(losses >= LIMIT).astype(int).tolist(),
    confidence=0.95,
    quantiles=[0.995],
)

# Far in a heavy tail the uncertainty is lopsided, so the interval is the profile likelihood's. The
# estimate ± 2 standard errors would end too low on both sides, and with few losses below zero.
rare = {name: numbers[0] for name, numbers in fit["quantiles"].items()}
print(f"1-in-200 loss: {rare['result']:.1f}")
print(f"at least: {rare['lower']:.1f}")
print(f"at most: {rare['upper']:.1f}")
print(f"true 1-in-200 loss: {call('icdf', distribution=truth, value=0.995)['result']:.1f}")

layer = {"attachment": 50, "exhaustion": 200}
price = call("layer_mean/gradient", distribution=fit["distribution"], **layer)

# A layer's payout is bounded, so a standard error describes it fairly. This is the delta method:
# the price's gradient on both sides of the covariance of the estimates.
derivative, covariance = price["gradient"], fit["covariance"]
variance = sum(
    derivative[i] * covariance[i][j] * derivative[j] for i in covariance for j in covariance
)

print(f"price for each loss: {price['result']:.4f}")
print(f"standard error: {variance**0.5:.4f}")
print(f"true price: {call('layer_mean', distribution=truth, **layer)['result']:.4f}")
