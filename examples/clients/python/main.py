"""Calls the service through the client that openapi-python-client generates from the schema."""

import os

from variate_client import AuthenticatedClient, models
from variate_client.api.fitting import fit
from variate_client.api.points import cdf_gradient, log_prob
from variate_client.api.statistics import mean

client = AuthenticatedClient(
    base_url=os.environ.get("VARIATE_URL", "http://127.0.0.1:8000"),
    token=os.environ.get("VARIATE_API_KEY", "none"),
)

pareto = models.Pareto(scale=1, alpha=[2, 3])
reply = log_prob.sync(client=client, body=models.PointRequest(pareto, value=[0.5, 2]))
print("log_prob:", [round(float(x), 4) for x in reply.result])

half = models.Truncated(base=models.Normal(loc=0, scale=1), lower=0, upper="Infinity")
mixture = models.Mixture(
    components=[models.Component(1, half), models.Component(3, models.Exponential(rate=2))]
)
reply = cdf_gradient.sync(client=client, body=models.PointGradientRequest(mixture, value=1))
print(f"cdf: {reply.result:.4f}, derivative: {reply.gradient['components.0.weight']:.4f}")

fitted = fit.sync(client=client, body=models.FitRequest(family="gamma", value=[1, 2, 3, 6]))
reply = mean.sync(client=client, body=models.StatisticRequest(fitted.distribution))
print(f"the fitted {type(fitted.distribution).__name__} has the mean {reply.result:.4f}")

problem = mean.sync(client=client, body=models.StatisticRequest(models.Exponential(rate=-1)))
print(problem.status, problem.errors[0].pointer)
