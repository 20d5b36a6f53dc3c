// The form that fits pasted numbers.

import { post } from "./api.js";
import { button, element, fillList, find } from "./dom.js";
import { formatNumber, rounded, titleOf } from "./format.js";
import { Unclear, readNumbers } from "./paste.js";
import { activeParameters, distributionOf, parametersOf } from "./state.js";

const EXAMPLE_SIZE = 300;

const numbers = find("#numbers");

/** Offers to hold each parameter where its slider is. Whole numbers start out held. */
export function showFixable(state) {
  const boxes = activeParameters(state).map(({ name, differentiable }) => {
    const box = element("input", { type: "checkbox", name, checked: !differentiable });
    return element("label", {}, box, name);
  });
  find("#fixed").replaceChildren("Hold fixed:", ...boxes);
  find("#fit").textContent = `Fit ${titleOf(state.family)}`;
  find("#estimates").hidden = true;
}

/** `page` has the `families`, the `state`, and the ways to `change` it and to `report` an error. */
export function setUpFitting(page) {
  let turns = 0;

  /** Runs one of the form's actions. What it returns is run next, unless a later one has begun. */
  async function act(action) {
    const turn = ++turns;
    find("#paste").ariaBusy = true;
    find("#fit-problem").textContent = "";
    find("#readings").replaceChildren();
    const finish = await action().catch((error) => () => refuse(error));
    if (turn !== turns) return;
    find("#paste").ariaBusy = false;
    finish();
  }

  function refuse(error) {
    find("#estimates").hidden = true;
    page.report(error, find("#fit-problem"));
    if (!(error instanceof Unclear)) return;
    page.change({ data: null, fit: null });
    const choice = ({ values, meaning }) => button(() => fitThese(values), `Commas ${meaning}`);
    find("#readings").replaceChildren(...error.readings.map(choice));
  }

  function readData() {
    find("#reading").textContent = "";
    const { values, note } = readNumbers(numbers.value);
    find("#reading").textContent = note;
    return values;
  }

  async function fit() {
    const { family, parameters } = page.state;
    const held = [...document.querySelectorAll("#fixed :checked")].map((box) => box.name);
    const fixed = Object.fromEntries(held.map((name) => [name, parameters[name]]));
    const data = readData();
    page.change({ data, fit: null });
    const reply = await post("fit", { family: family.family, fixed, value: data });
    return () => {
      page.change({ family, parameters: parametersOf(family, reply.distribution), fit: reply });
      showEstimates(reply);
    };
  }

  function fitThese(values) {
    numbers.value = values.join("\n");
    find("#ranking").hidden = true;
    act(fit);
  }

  async function drawExample() {
    const request = { distribution: distributionOf(page.state), sample_shape: [EXAMPLE_SIZE] };
    const draws = await post("sample", request);
    return () => fitThese(draws.numbers.map((x) => (Number.isInteger(x) ? x : rounded(x, 8))));
  }

  async function rank() {
    const value = readData();
    // The likelihood of a mass cannot be set against that of a density.
    const rivals = page.families.filter((f) => f.discrete === page.state.family.discrete);
    const fits = [];
    for (const family of rivals) {
      try {
        fits.push({ family, aic: (await post("fit", { family: family.family, value })).aic });
      } catch (error) {
        if (error.status !== 422) throw error;
      }
    }
    if (!fits.length) throw new RangeError("No family of this kind fits these numbers.");
    return () => showRanking(fits.sort((a, b) => a.aic - b.aic), page.choose);
  }

  find("#paste").onsubmit = (event) => {
    event.preventDefault();
    act(fit);
  };
  find("#example").onclick = () => act(drawExample);
  find("#rank").onclick = () => act(rank);
  numbers.oninput = () => (find("#ranking").hidden = true);
  return () => numbers.value.trim() && act(fit);
}

function showEstimates({ distribution, standard_error, log_likelihood, aic, request }) {
  const { family, ...parameters } = distribution;
  const rows = Object.entries(parameters).map(([name, estimate]) => {
    const error = standard_error[name];
    const remark = error ? ` ± ${formatNumber(Number(error), 2)}` : "";
    return [name, formatNumber(estimate, 5) + (name in request.body.fixed ? " (fixed)" : remark)];
  });
  const scores = Object.entries({ log_likelihood, aic });
  fillList(find("#estimates dl"), [...rows, ...scores.map(([name, x]) => [name, formatNumber(x)])]);
  find("#estimates").hidden = false;
}

function showRanking(fits, choose) {
  const row = ({ family, aic }, place) => {
    const score = place ? `+${formatNumber(aic - fits[0].aic, 3)}` : "best";
    const label = [titleOf(family), element("small", {}, score)];
    return element("li", {}, button(() => choose(family), ...label));
  };
  find("#ranking ol").replaceChildren(...fits.map(row));
  find("#ranking").hidden = false;
  find("#ranking").scrollIntoView({ block: "nearest", behavior: "smooth" });
  choose(fits[0].family);
}
