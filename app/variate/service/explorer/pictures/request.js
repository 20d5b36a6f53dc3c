// The panel that shows the curl command behind any other.

import { navigate } from "../address.js";
import { curlCommand } from "../api.js";
import { find, findAll, reveal } from "../dom.js";

const buttons = findAll("[data-request]");

/** `panels` has the reply behind each panel that is on screen. */
export function showRequest(panels, chosen) {
  const name = [chosen, ...Object.keys(panels)].find((name) => panels[name]);
  const { request } = panels[name];
  find("#request pre").textContent = curlCommand(request);
  find("#request small").textContent = `POST /v1/${request.path}`;
  find("#copy").textContent = "Copy";
  for (const button of buttons) {
    button.ariaPressed = button.dataset.request === name;
    button.hidden = !panels[button.dataset.request];
  }
}

export function setUpRequest() {
  for (const button of buttons) {
    button.title = "Show the request behind this";
    button.onclick = () => {
      navigate({ curl: button.dataset.request });
      reveal(find("#request"));
    };
  }
  find("#copy").onclick = () => {
    // navigator.clipboard needs HTTPS, which a service on an inner network often lacks.
    getSelection().selectAllChildren(find("#request pre"));
    if (document.execCommand("copy")) find("#copy").textContent = "Copied";
  };
}
