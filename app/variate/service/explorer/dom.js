// Everything reaches the page as text or as a node, never as markup.

export const find = (selector) => document.querySelector(selector);
export const findAll = (selector) => [...document.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(onclick, ...children) {
  return element("button", { type: "button", onclick }, ...children);
}

export const small = (text) => element("small", {}, text);

/** Fills a <dl> from [term, text] pairs. */
export function fillList(list, pairs) {
  const row = ([term, text]) => [element("dt", {}, term), element("dd", {}, text)];
  list.replaceChildren(...pairs.flatMap(row));
}

export function tableRow(heading, ...cells) {
  const data = cells.map((cell) => element("td", {}, cell));
  return element("tr", {}, element("th", { scope: "row" }, heading), ...data);
}

export const reveal = (node) => node.scrollIntoView({ block: "nearest" });
