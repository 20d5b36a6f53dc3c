// The panel that shows the curl command behind any other.

import { curlCommand } from "./api.js";
import { find } from "./dom.js";

const buttons = document.querySelectorAll("[data-request]");

export function showRequest(panels, chosen) {
  const name = panels[chosen]?.request ? chosen : "statistics";
  const { request } = panels[name];
  find("#request pre").textContent = curlCommand(request);
  find("#request small").textContent = `POST /v1/${request.path}`;
  find("#copy").textContent = "Copy";
  for (const button of buttons) button.ariaPressed = button.dataset.request === name;
}

export function setUpRequest(onChoose) {
  for (const button of buttons) {
    button.onclick = () => {
      onChoose(button.dataset.request);
      find("#request").scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
  }
  find("#copy").onclick = () => {
    // navigator.clipboard needs HTTPS, which a service on an inner network often lacks.
    getSelection().selectAllChildren(find("#request pre"));
    if (document.execCommand("copy")) find("#copy").textContent = "Copied";
  };
}
