// Starts the page. Each part listens to the store, and draws what concerns it.

import { openAddress } from "./address.js";
import { useKey } from "./api.js";
import { loadCatalogue } from "./catalogue.js";
import { setUpControls } from "./controls/controls.js";
import { setUpPicker } from "./controls/picker.js";
import { find } from "./dom.js";
import { chooseFamily, setUpFitting } from "./fitting/actions.js";
import { setUpPictures } from "./pictures/pictures.js";
import { Task, onNewKey } from "./task.js";

find("#access").onsubmit = (event) => {
  event.preventDefault();
  useKey(find("#key").value);
  find("#access").hidden = true;
  onNewKey();
};
// The fragment holds the state, so a link within the page must not replace it.
find("#to-fitting").onclick = () => {
  find("#numbers").focus({ preventScroll: true });
  find("#paste").scrollIntoView();
};

new Task(document.body, find("#start-problem"), 20).run(async (api) => {
  await loadCatalogue(api);
  find("main").hidden = find("#to-fitting").hidden = false;
  setUpControls();
  setUpPicker(chooseFamily);
  setUpPictures();
  openAddress();
  setUpFitting();
  window.onhashchange = openAddress;
});
