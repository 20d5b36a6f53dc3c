// The card of statistics.

import { distributionOf } from "../catalogue.js";
import { fillList, find } from "../dom.js";
import { formatNested, formatNumber, formatTo } from "../format.js";

const LOCATIONS = ["mean", "median", "mode"];
const STATISTICS = [...LOCATIONS, "stddev", "variance", "skewness", "excess_kurtosis", "entropy"];

export async function loadStatistics(api, state) {
  const outputs = STATISTICS.filter((name) => state.family.operations.includes(name));
  return outputs.length
    ? api.post("evaluate", { distribution: distributionOf(state), outputs })
    : null;
}

/** `spread` is the least width that the pictures show. A location has the digits to tell it. */
export function drawStatistics(statistics, spread) {
  const row = ([name, value]) => {
    const digits = Array.isArray(value) ? 4 : 6;
    const format = (x) =>
      LOCATIONS.includes(name) ? formatTo(x, spread / 10, digits) : formatNumber(x, digits);
    return [name, formatNested(value, format).replaceAll("], ", "],\n")];
  };
  fillList(find("#statistics dl"), Object.entries(statistics?.results ?? {}).map(row));
  find("#statistics .note").hidden = Boolean(statistics);
}
