// What is on screen, and its spelling in the URL's fragment: #family=pareto&scale=1&alpha=3

export const POINT_OPERATIONS = ["log_prob", "prob", "cdf", "sf", "log_cdf", "log_sf"];

const DEFAULTS = { family: "gamma", gradient: "prob", seed: 1, curl: "statistics" };

/** The family's parameters: those given, and the catalogue's examples for the rest. */
export function parametersOf(family, given = {}) {
  const isGiven = ({ name }) => Number.isFinite(given[name]);
  const replaced = family.parameters.filter(isGiven).map((parameter) => parameter.instead_of);
  const isUsed = (p) => !replaced.includes(p.name) && (!p.instead_of || isGiven(p));
  const entry = (p) => [p.name, isGiven(p) ? given[p.name] : p.example];
  return Object.fromEntries(family.parameters.filter(isUsed).map(entry));
}

export const distributionOf = ({ family, parameters }) => ({ family: family.family, ...parameters });

/** The catalogue's entries for the parameters in use. */
export const activeParameters = ({ family, parameters }) =>
  family.parameters.filter(({ name }) => name in parameters);

export function readState(families) {
  const texts = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const numbers = Object.fromEntries(Object.entries(texts).map(([k, x]) => [k, Number(x || NaN)]));
  const named = (name) => families.find((f) => f.family === name || f.class_name === name);
  const family = named(texts.family) ?? named(DEFAULTS.family);
  return {
    family,
    parameters: parametersOf(family, numbers),
    gradient: POINT_OPERATIONS.includes(texts.gradient) ? texts.gradient : DEFAULTS.gradient,
    seed: Number.isSafeInteger(numbers.seed) && numbers.seed >= 0 ? numbers.seed : DEFAULTS.seed,
    curl: texts.curl ?? DEFAULTS.curl,
  };
}

export function writeState(state) {
  const options = ["gradient", "seed", "curl"].filter((name) => state[name] !== DEFAULTS[name]);
  const fields = [...Object.entries(distributionOf(state)), ...options.map((n) => [n, state[n]])];
  history.replaceState(null, "", `#${new URLSearchParams(fields)}`);
}
