// Calls the service with the types that openapi-typescript generates from the schema.

import createClient from "openapi-fetch";
import type { components, paths } from "./build/variate.js";

type Distribution = components["schemas"]["Distribution"];

const { VARIATE_URL = "http://127.0.0.1:8000", VARIATE_API_KEY = "none" } = process.env;
const headers = { Authorization: `Bearer ${VARIATE_API_KEY}` };
const client = createClient<paths, "application/json" | "application/problem+json">({ baseUrl: VARIATE_URL, headers });

function result<Data>({ data, error }: { data?: Data; error?: { detail: string } }): Data {
  if (data === undefined) throw new Error(error?.detail);
  return data;
}

// `Number` reads "Infinity", "-Infinity" and "NaN".
const shown = (x: unknown) => Number(x).toFixed(4);

const pareto: Distribution = { family: "pareto", scale: 1, alpha: [2, 3] };
const density = result(await client.POST("/v1/log_prob", { body: { distribution: pareto, value: [0.5, 2] } }));
console.log("log_prob:", [density.result].flat().map(shown).join(", "));

const normal: Distribution = { family: "normal", loc: 0, scale: 1 };
const mixture: Distribution = {
  family: "mixture",
  components: [
    { weight: 1, distribution: { family: "truncated", base: normal, lower: 0, upper: "Infinity" } },
    { weight: 3, distribution: { family: "exponential", rate: 2 } },
  ],
};
const cdf = result(await client.POST("/v1/cdf/gradient", { body: { distribution: mixture, value: 1 } }));
console.log(`cdf: ${shown(cdf.result)}, derivative: ${shown(cdf.gradient["components.0.weight"])}`);

const { distribution } = result(await client.POST("/v1/fit", { body: { family: "gamma", value: [1, 2, 3, 6] } }));
const mean = result(await client.POST("/v1/mean", { body: { distribution } }));
console.log(`the fitted ${distribution.family} has the mean ${shown(mean.result)}`);

const { error } = await client.POST("/v1/mean", { body: { distribution: { family: "exponential", rate: -1 } } });
console.log(error?.status, error?.errors?.[0].pointer);

// @ts-expect-error: `family` chooses the parameters, and Pareto has no `rate`.
const mistaken: Distribution = { family: "pareto", scale: 1, rate: 2 };
