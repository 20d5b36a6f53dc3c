// Sends a table with a distribution on each row, and reads a million draws. Both travel as Arrow.

import { tableFromArrays, tableFromIPC, tableToIPC } from "apache-arrow";

const ARROW = "application/vnd.apache.arrow.stream";
const { VARIATE_URL = "http://127.0.0.1:8000", VARIATE_API_KEY = "none" } = process.env;

async function call(operation, request, table) {
  const json = JSON.stringify(request);
  const query = table ? `?request=${encodeURIComponent(json)}` : "";
  const reply = await fetch(`${VARIATE_URL}/v1/${operation}${query}`, {
    method: "POST",
    headers: {
      "Content-Type": table ? ARROW : "application/json",
      Accept: ARROW,
      Authorization: `Bearer ${VARIATE_API_KEY}`,
    },
    body: table ? tableToIPC(table) : json,
  });
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return tableFromIPC(await reply.arrayBuffer());
}

// The request leaves out `scale` and `value`, so they are the columns of those names.
const claims = tableFromArrays({ policy: ["a", "b", "c"], scale: [1, 2, 4], value: [2, 8, 3] });
const tail = await call("sf", { distribution: { family: "pareto", alpha: 2 }, keep: ["policy"] }, claims);
for (const { policy, sf } of tail) console.log(`policy ${policy}: ${sf.toFixed(4)}`);

const distribution = { family: "gamma", concentration: 3, rate: 2 };
const reply = await call("sample", { distribution, sample_shape: [1e6], seed: 7 });
const draws = reply.getChild("sample").toArray();
const mean = draws.reduce((sum, draw) => sum + draw) / draws.length;
console.log(`${draws.length} draws have the mean ${mean.toFixed(2)}`);
