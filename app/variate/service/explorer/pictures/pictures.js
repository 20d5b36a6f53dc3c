// Keeps the pictures in step with the state, and marks them while they are not.

import { POINT_OPERATIONS, checkLink, navigate } from "../address.js";
import { drawsVectors } from "../catalogue.js";
import { find, findAll } from "../dom.js";
import { state, subscribe } from "../store.js";
import { Task } from "../task.js";
import { checkValues } from "../values.js";
import { drawNumbers } from "./numbers-charts.js";
import { loadNumbers } from "./numbers-scene.js";
import { setUpRequest, showRequest } from "./request.js";
import { drawVectors } from "./vectors-charts.js";
import { loadVectors } from "./vectors-scene.js";

const main = find("main");
const task = new Task(main, find("#problem"), 20);
// The scene on screen, and the state that it was loaded for.
let shown = null;

/** Old pictures are dimmed, or hidden if they are of another family or the link is at fault. */
function mark(status, errors = []) {
  const isLinkBad = state.linkFaults.length > 0 || state.unknownFamily !== null;
  main.dataset.status = status;
  main.classList.toggle("blank", shown?.state.family !== state.family || isLinkBad);
  main.classList.toggle("vectors", drawsVectors(state.family));
  find("#copy").disabled = status !== "shown";
  for (const box of findAll(".parameter [name]")) {
    box.ariaInvalid = errors.some(({ pointer }) =>
      `${pointer}/`.startsWith(`/distribution/${box.name}/`),
    );
  }
}

function showCommand() {
  if (main.dataset.status === "shown")
    showRequest({ ...shown.panels, fit: state.fit?.intervals ?? state.fit?.reply }, state.curl);
}

function draw() {
  if (shown?.state.family !== state.family) return;
  find("#overlay").hidden = find("#qq").hidden = !(shown.panels.qq && hasSameData(shown.state));
  (drawsVectors(state.family) ? drawVectors : drawNumbers)(shown, shown.state);
}

const hasSameData = ({ fit, data }) =>
  Boolean(fit) === Boolean(state.fit) && (!fit || data === state.data);

async function load(api) {
  mark("pending");
  // During a drag, one load follows another, so that the curve keeps moving on a slow line.
  for (let asked; asked?.parameters !== state.parameters;) {
    asked = state;
    await checkLink(asked, api);
    checkValues(asked);
    const heldFrame =
      asked.isDragging && shown?.state.family === asked.family ? shown.frame : undefined;
    const scene = await (drawsVectors(asked.family) ? loadVectors : loadNumbers)(
      api,
      asked,
      heldFrame,
    );
    shown = { ...scene, state: asked };
    draw();
  }
  mark("shown");
  showCommand();
}

function onChange(hasChanged, before) {
  if (!hasSameData(before)) find("#overlay").hidden = find("#qq").hidden = true;
  const wasLinkBad = before.linkFaults.length > 0 || before.unknownFamily !== null;
  const isNew =
    hasChanged("parameters", "isDragging", "gradient", "seed", "x", "y") || !hasSameData(before);
  if (!isNew && !(wasLinkBad && hasChanged("linkFaults"))) return showCommand();
  find("#operation").value = state.gradient;
  if (!(state.isDragging && task.isRunning))
    task.run(load, (error) => mark("failed", error.errors));
}

export function setUpPictures() {
  subscribe(onChange);
  setUpRequest();
  find("#operation").replaceChildren(...POINT_OPERATIONS.map((name) => new Option(name)));
  find("#operation").onchange = ({ target }) => navigate({ gradient: target.value });
  for (const button of findAll(".again")) {
    button.onclick = () => navigate({ seed: (state.seed + 1) % 2 ** 53 });
  }
  find("#coordinates").onchange = () => {
    const [x, y] = ["across", "up"].map((id) => Number(find(`#${id}-coordinate`).value));
    const [across, up] = shown.pair;
    // To choose the other axis's coordinate swaps the two.
    navigate(x === y ? { x: up.index, y: across.index } : { x, y });
  };
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  let width = main.clientWidth;
  new ResizeObserver(() => {
    if (width !== main.clientWidth) requestAnimationFrame(draw);
    width = main.clientWidth;
  }).observe(main);
}
