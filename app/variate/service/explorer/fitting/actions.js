// What the buttons under the pasted numbers do. A result goes as soon as its inputs change.

import { navigate } from "../address.js";
import { distributionOf, drawsVectors, parametersOf, titleOf } from "../catalogue.js";
import { find, reveal } from "../dom.js";
import { digitsFor, rounded } from "../format.js";
import { quantileOf, sorted } from "../pictures/frame.js";
import { addRule, change, state, subscribe } from "../store.js";
import { Task } from "../task.js";
import { checkValues } from "../values.js";
import { compare } from "./compare.js";
import { askForData, fillBox, setUpData } from "./data.js";
import { showEstimates } from "./estimates.js";
import { fitFamily, hasIntervals, withIntervals } from "./fit.js";
import { markChosen, showRanking } from "./ranking.js";
import { restrictionOf, restrictionsWith, showRestriction } from "./restrictions.js";

const EXAMPLE_SIZE = 300;
// A little over the service's own deadline, so that its answer comes first.
const PATIENCE = 70;

const task = new Task(find("#paste"), find("#fit-problem"), PATIENCE);
const intervalsTask = new Task(find("#estimates"), find("#interval-problem"), PATIENCE);
// What the user asked for while a question about the data was open.
let waiting = null;

const fittedParameters = ({ family, reply }) => parametersOf(family, reply.distribution);
const areSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** Runs an action on the data, and brings a refusal into view. */
function withData(action) {
  waiting = state.data ? null : action;
  if (!state.data) return askForData();
  change({ fit: null, restrictions: restrictionsWith(restrictionOf(state)) });
  task.run(action, () => reveal(find("#fit-problem")));
}

async function fit(api) {
  find("#paste progress").removeAttribute("value");
  showFit(await fitFamily(api, state.family, state.data, state.restrictions[state.family.family]));
}

async function rank(api) {
  change({ ranking: null });
  const onProgress = (share) => (find("#paste progress").value = share);
  const ranking = await compare(api, state.data, state.restrictions, onProgress);
  change({ ranking });
  if (ranking.fits.length) showFit(ranking.fits[0]);
  find("#ranking").scrollIntoView();
}

function showFit(fit) {
  const restrictions = { ...state.restrictions, [fit.family.family]: fit.restriction };
  navigate({ family: fit.family, parameters: fittedParameters(fit), restrictions, fit });
  if (hasIntervals(fit.family)) addIntervals();
}

function addIntervals() {
  const confidence = Number(find("#confidence").value);
  const fit = { ...state.fit, intervals: null };
  change({ fit });
  intervalsTask.run(async (api) => change({ fit: await withIntervals(api, fit, confidence) }));
}

async function drawExample(api) {
  checkValues(state);
  const { numbers } = await api.post("sample", {
    distribution: distributionOf(state),
    sample_shape: [EXAMPLE_SIZE],
  });
  const ascending = sorted(numbers);
  const spread = quantileOf(ascending, 0.75) - quantileOf(ascending, 0.25);
  fillBox(
    numbers.map((x) => (Number.isInteger(x) ? x : rounded(x, digitsFor(x, spread / 1000, 8)))),
  );
  withData(fit);
}

/** Goes to another family, with what was held in it. If there are data, it is fitted at once. */
export function chooseFamily(family) {
  if (family === state.family && state.unknownFamily === null) return;
  navigate({ family, parameters: parametersOf(family, state.restrictions[family.family]?.fixed) });
  if (!state.data || drawsVectors(family)) return;
  change({ restrictions: restrictionsWith(restrictionOf(state)) });
  // The user is looking at the top of the page, so that is where a refusal is told too.
  task.run(
    fit,
    (error) => (find("#unfitted").textContent = `Not fitted to your data. ${error.message}`),
  );
}

/** A held value follows its slider, and a fit goes with its family or its restriction. */
function keptCurrent(next) {
  const { fit, family, restrictions } = next;
  const restriction = restrictionOf(next);
  return {
    ...next,
    restrictions:
      family.family in restrictions
        ? { ...restrictions, [family.family]: restriction }
        : restrictions,
    fit: fit?.family === family && areSame(fit.restriction, restriction) ? fit : null,
  };
}

function onChange(hasChanged, before) {
  if (hasChanged("data", "family") || !areSame(restrictionOf(state), restrictionOf(before))) {
    task.cancel();
    find("#unfitted").textContent = "";
  }
  if (state.fit) find("#unfitted").textContent = "";
  else intervalsTask.cancel();
  if (hasChanged("ranking")) showRanking(state.ranking, showFit);
  if (hasChanged("fit")) showEstimates(state.fit);
  if (hasChanged("ranking", "fit")) markChosen(state.ranking, state.fit);
  showRestriction(hasChanged("family"));
  showButtons();
}

function showButtons() {
  const { family, fit, parameters } = state;
  find("#fit").textContent = `Fit ${titleOf(family)}`;
  find("#fit").hidden = find("#example").hidden = drawsVectors(family);
  find("#no-fit").hidden = Boolean(fit);
  find("#moved").hidden = !fit || areSame(parameters, fittedParameters(fit));
}

export function setUpFitting() {
  addRule(keptCurrent);
  subscribe(onChange);
  setUpData(() => waiting && withData(waiting));
  find("#numbers").addEventListener("input", () => {
    waiting = null;
    task.cancel();
  });
  find("#paste").onsubmit = (event) => {
    event.preventDefault();
    withData(drawsVectors(state.family) ? rank : fit);
  };
  find("#rank").onclick = () => withData(rank);
  find("#example").onclick = () => task.run(drawExample);
  find("#confidence").onchange = addIntervals;
  find("#moved button").onclick = () => navigate({ parameters: fittedParameters(state.fit) });
}
