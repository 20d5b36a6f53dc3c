#!/usr/bin/env bash
# A tour of the API with curl.
set -euo pipefail

call() {
  curl --silent --show-error --fail-with-body "${VARIATE_URL:-http://127.0.0.1:8000}/v1/$1" \
    -H 'Content-Type: application/json' -H "Authorization: Bearer ${VARIATE_API_KEY:-none}" -d "$2"
  echo
}

echo 'Parameters and points broadcast. A point outside the support has a log density of -∞:'
call log_prob '{"distribution": {"family": "pareto", "scale": 1, "alpha": [2, 3]}, "value": [0.5, 2]}'

echo 'A seed gives the same draws every time:'
call sample '{"distribution": {"family": "poisson", "rate": 4}, "sample_shape": [5], "seed": 7}'

echo 'A quantile, with its exact derivatives:'
call icdf/gradient '{"distribution": {"family": "pareto", "scale": 1, "alpha": 2}, "value": 0.75}'

echo 'A fit, whose "distribution" can go into the next request:'
call fit '{"family": "exponential", "value": [0.25, 0.5, 0.75]}'

echo 'An error says what to change:'
call mean '{"distribution": {"family": "pareto", "scale": 1, "b": 2}}' 2>/dev/null || true
