// The box for pasted numbers, with its number format, the values as read, and any question.

import { button, element, find, small } from "../dom.js";
import { formatCount, formatNumber, listed, quoted } from "../format.js";
import { change } from "../store.js";
import { withExtrasChecked } from "./extras.js";
import { FORMATS, formatOfLocale } from "./formats.js";
import { readPaste } from "./paste.js";

const FIRST_VALUES = 4;

const box = find("#numbers");
const select = find("#format");
let preferred = formatOfLocale(navigator.language);

/** The first values and the last, which is where a total would be. */
function preview({ values }) {
  const shown = (some) => some.map((x) => formatNumber(x, 17)).join("; ");
  if (values.length <= FIRST_VALUES + 1) return shown(values);
  return `${shown(values.slice(0, FIRST_VALUES))}; …; ${shown(values.slice(-1))}`;
}

function remarksOn({ heading, column, format, emptyCount, extras }) {
  const lines = extras && listed(extras.slice(0, 10).map(({ line }) => String(line)));
  return [
    column && `${column}.`,
    heading && `Line ${heading.line}, ${quoted(heading.text)}, is taken as a heading.`,
    emptyCount && `Empty cells skipped: ${formatCount(emptyCount)}.`,
    extras && `Lines left out: ${lines}${extras.length > 10 ? ", and more" : ""}.`,
    format !== preferred && `These are read with a ${format.meaning}.`,
  ].filter(Boolean);
}

/** The button that answers a question with one of its readings. */
function answerButton(reading, readings, onAnswer) {
  const { column, separator, format, answer } = reading;
  const ofSameCells = readings.filter(({ cells }) => cells === reading.cells);
  const choosesFormat = ofSameCells.length > 1;
  const layout = column ?? (separator ? `Numbers between ${separator}` : "One number a line");
  const labels = [
    ofSameCells.length < readings.length || column ? `${layout}.` : "",
    choosesFormat ? `With a ${format.meaning}.` : "",
  ];
  function choose() {
    if (choosesFormat) preferred = format;
    show(answer ? { data: reading } : withExtrasChecked(reading), onAnswer);
    (find("#readings button") ?? find("#fit")).focus();
    onAnswer();
  }
  return button(choose, answer ?? labels.join(" ").trim(), small(preview(reading)));
}

function show({ data = null, question = "", readings = [], problem = "" }, onAnswer) {
  const answer = (reading) => answerButton(reading, readings, onAnswer);
  select.selectedIndex = FORMATS.indexOf(data?.format ?? preferred);
  find("#question").textContent = question;
  find("#readings").replaceChildren(...readings.map(answer));
  find("#paste-problem").textContent = problem;
  box.ariaInvalid = Boolean(problem);
  const count =
    data && `${formatCount(data.values.length)} ${data.values.length > 1 ? "numbers" : "number"}: `;
  const reading = data
    ? [count, element("output", {}, preview(data)), small(remarksOn(data).join(" "))]
    : [];
  find("#reading").replaceChildren(...reading);
  change({ data, fit: null, ranking: null });
}

/** Puts numbers in the box, in the user's format. */
export function fillBox(values) {
  box.value = values.map((x) => String(x).replace(".", preferred.decimal)).join("\n");
  const outcome = readPaste(box.value, preferred, true);
  // A draw may look like a year or a total by chance.
  const whole = outcome.readings?.find(({ answer, extras }) => answer && !extras);
  show(whole ? { data: whole } : outcome);
}

/** Leads the user to what keeps the text from being read. */
export function askForData() {
  if (!box.value.trim()) find("#paste-problem").textContent = "Paste some numbers first.";
  (find("#readings button") ?? box).focus();
}

/** `onAnswer` is called when the user has said which reading they mean. */
export function setUpData(onAnswer) {
  select.replaceChildren(...FORMATS.map(({ name }) => new Option(name)));
  select.onchange = () => {
    preferred = FORMATS[select.selectedIndex];
    show(readPaste(box.value, preferred, true), onAnswer);
  };
  box.oninput = () => show(readPaste(box.value, preferred), onAnswer);
  // A browser may have put the text back after a reload.
  box.oninput();
}
