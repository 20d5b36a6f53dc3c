// Work that waits for the server. Only the latest may finish, so nothing old overwrites the new.

import { Problem, connect, hasKey } from "./api.js";
import { button, find } from "./dom.js";

// How to run each task again that was refused for want of a key.
const refused = new Map();

export const onNewKey = () => [...refused.values()].forEach((retry) => retry());

export class Task {
  #controller = null;

  /** `region` is marked busy meanwhile, and `message` tells of a failure. */
  constructor(region, message, seconds) {
    Object.assign(this, { region, message, seconds });
  }

  get isRunning() {
    return this.#controller !== null;
  }

  cancel() {
    this.#controller?.abort();
    refused.delete(this);
    this.#end();
    this.message.replaceChildren();
  }

  /** Runs `action(api)`. Once it is cancelled, its requests throw and it gets no further. */
  async run(action, onFailure) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    this.region.ariaBusy = true;
    try {
      await action(connect(signal, this.seconds));
    } catch (error) {
      if (signal.aborted) return;
      this.#report(error, () => this.run(action, onFailure));
      onFailure?.(error);
      if (!(error instanceof Problem)) throw error;
    } finally {
      if (!signal.aborted) this.#end();
    }
  }

  #end() {
    this.#controller = null;
    this.region.ariaBusy = false;
  }

  #report(error, retry) {
    if (error.status === 401) {
      refused.set(this, retry);
      find("#access").hidden = false;
      find("#key-refused").hidden = !hasKey();
      find("#key").focus();
      return;
    }
    this.message.replaceChildren(error.message.replaceAll("distribution.", "").replaceAll("`", ""));
    if (error.mayPass) this.message.append(" ", button(retry, "Try again"));
  }
}
