// Holds the state, and keeps the page and the URL in step with it.

import { get, hasKey, useKey } from "./api.js";
import { drawScene } from "./charts.js";
import { element, find } from "./dom.js";
import { setUpFitting, showFixable } from "./fitting.js";
import { titleOf } from "./format.js";
import { seriesColour } from "./plot.js";
import { setUpRequest, showRequest } from "./request.js";
import { loadScene } from "./scene.js";
import { slider } from "./sliders.js";
import { POINT_OPERATIONS, activeParameters, parametersOf, readState, writeState } from "./state.js";

const page = { families: [], state: null, change, choose, report };
const refit = setUpFitting(page);
let scene;
let isLoading = false;

/** A change that comes from a slider leaves the sliders as they are. */
function change(changes, { bySlider = false, isDragging = false } = {}) {
  const before = page.state;
  page.state = { ...before, ...changes, isDragging };
  if (changes.parameters && !bySlider) showControls(page.state, before);
  if (!isDragging) writeState(page.state);
  refresh();
}

function choose(family) {
  change({ family, parameters: parametersOf(family) });
  refit();
}

/** One load at a time: changes that come meanwhile are caught up with in one more. */
async function refresh() {
  if (isLoading) return;
  find("main").ariaBusy = isLoading = true;
  for (let state; state !== page.state; ) {
    state = page.state;
    try {
      scene = await loadScene(state, state.isDragging ? scene?.frame : undefined);
      drawScene(scene, state);
      showRequest({ ...scene.panels, fit: state.fit }, state.curl);
      showProblem(null);
    } catch (error) {
      showProblem(error);
    }
  }
  find("main").ariaBusy = isLoading = false;
}

function report(error, place) {
  if (error?.status === 401) {
    find("#access").hidden = false;
    find("#key-refused").hidden = !hasKey();
    find("#key").focus();
  }
  place.textContent = error?.status === 401 ? "" : error?.message.replaceAll("distribution.", "");
}

function showProblem(error) {
  report(error, find("#problem"));
  find("main").classList.toggle("stale", Boolean(error));
  for (const box of document.querySelectorAll("#parameters [type=number]")) {
    box.ariaInvalid = Boolean(error?.pointers?.includes(`/distribution/${box.name}`));
  }
}

function showControls(state, before) {
  const { family, parameters } = state;
  document.title = `${titleOf(family)} · Variate`;
  find("#family").value = family.family;
  find("#summary").textContent = family.summary.replaceAll("`", "");
  find("#support").textContent = (family.discrete ? "the integers in " : "") + family.support;
  find("#operation").value = state.gradient;
  find("#parameters").replaceChildren(...activeParameters(state).map(sliderFor));
  const namesIn = (parameters) => Object.keys(parameters).join();
  if (family !== before?.family || namesIn(parameters) !== namesIn(before.parameters)) {
    showFixable(state);
  }
}

function sliderFor(parameter, position) {
  const { family, parameters } = page.state;
  const { name, instead_of } = parameter;
  const rival = family.parameters.find((p) => p.instead_of === name || p.name === instead_of);
  const changed = (changes) => ({
    parameters: parametersOf(family, { ...page.state.parameters, ...changes }),
  });
  return slider(parameter, parameters[name], {
    colour: seriesColour(position),
    rival,
    onChange: (x, isDragging) => change(changed({ [name]: x }), { bySlider: true, isDragging }),
    onSwap: () => change(changed({ [name]: undefined, [rival.name]: rival.example })),
  });
}

function familyGroup(label, discrete) {
  const members = page.families.filter((family) => family.discrete === discrete);
  const options = members.map((family) => new Option(titleOf(family), family.family));
  return element("optgroup", { label }, ...options);
}

async function start() {
  const { distributions } = await get("distributions");
  page.families = distributions.filter((family) => !family.composed && !family.multivariate);
  find("#family").replaceChildren(familyGroup("Continuous", false), familyGroup("Discrete", true));
  find("#operation").replaceChildren(...POINT_OPERATIONS.map((name) => new Option(name)));
  change(readState(page.families));
}

find("#family").onchange = ({ target }) => choose(page.families.find((f) => f.family === target.value));
find("#operation").onchange = ({ target }) => change({ gradient: target.value });
find("#draw-again").onclick = () => change({ seed: page.state.seed + 1 });
find("#to-fitting").onclick = (event) => {
  event.preventDefault();
  find("#numbers").focus({ preventScroll: true });
  find("#paste").scrollIntoView({ behavior: "smooth" });
};
find("#access").onsubmit = (event) => {
  event.preventDefault();
  useKey(find("#key").value);
  find("#access").hidden = true;
  start().catch(showProblem);
};
setUpRequest((curl) => change({ curl }));
window.onhashchange = () => change(readState(page.families));
matchMedia("(prefers-color-scheme: dark)").onchange = () => change({});
start().catch(showProblem);
