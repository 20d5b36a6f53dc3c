// The families, and what follows from their entries in the service's catalogue.

export const families = [];
// Compositions of single numbers, which the page does not offer.
export const compositions = [];

export async function loadCatalogue(api) {
  for (const family of (await api.get("distributions")).distributions) {
    const isOffered = !family.composed || drawsVectors(family);
    (isOffered ? families : compositions).push({ ...family, parameters: inputsOf(family) });
  }
  families.sort((a, b) => a.family.localeCompare(b.family, "en"));
}

/** The parameters, after the parts of a composition, such as a copula's marginals. */
function inputsOf({ parameters, example }) {
  const isPart = (name) => name !== "family" && !parameters.some((p) => p.name === name);
  const description = "written as in a request";
  const part = (name) => ({ name, description, example: example[name], isPart: true });
  return [...Object.keys(example).filter(isPart).map(part), ...parameters];
}

/** Whether an outcome is a vector or a matrix. Only single numbers have quantiles. */
export const drawsVectors = (family) => !family.operations.includes("icdf");

export const isNumber = (parameter) => parameter.event_rank === 0;

export const titleOf = (family) =>
  family.class_name.replace(/\B(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])/g, " ");

/** A name without its case and punctuation, so that `LogNormal` is `log_normal`. */
export const bare = (name) => name.toLowerCase().replace(/[\s_'’-]/g, "");

export const named = (name, among = families) =>
  among.find((family) => [family.family, family.class_name].map(bare).includes(bare(name)));

/** The other ways to give a parameter, such as `logits` for `probs`. */
export function alternativesTo(parameter, family) {
  const usual = ({ name, instead_of }) => instead_of ?? name;
  return family.parameters.filter((p) => p !== parameter && usual(p) === usual(parameter));
}

/** Whether a parameter may be left out with nothing in its place, such as a copula's `df`. */
export const isOptional = (parameter, family) =>
  !parameter.isPart && !parameter.required && !alternativesTo(parameter, family).length;

/** The family's parameters: those given, and the catalogue's examples for the others it needs. */
export function parametersOf(family, given = {}) {
  const isGiven = ({ name }) => given[name] !== undefined;
  const isUsed = (p) =>
    isGiven(p) ||
    !(p.instead_of || isOptional(p, family) || alternativesTo(p, family).some(isGiven));
  const entry = (p) => [p.name, isGiven(p) ? given[p.name] : p.example];
  return Object.fromEntries(family.parameters.filter(isUsed).map(entry));
}

/** The catalogue's entries for the parameters in use. */
export const activeParameters = ({ family, parameters }) =>
  family.parameters.filter(({ name }) => name in parameters);

export const distributionOf = ({ family, parameters }) => ({
  family: family.family,
  ...parameters,
});
