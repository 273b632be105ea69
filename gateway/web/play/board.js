// Any game, with no front end written for it: its asks, its view, its result, and a way to send actions.

import { askPanel } from "./ask.js";
import { form, labelled } from "./controls.js";
import { fill, focusIsFree, h, refresh } from "./dom.js";
import { valueField } from "./entry.js";
import { laidOut } from "./values.js";

export class Board {
  #room;
  #panels = new Map();
  #asks = h("div.stack");
  #idle = h("p.panel.muted.idle");
  #result = h("div");
  #view = h("div");
  #actions;

  constructor(room) {
    this.#room = room;
    this.#actions = actionForm(room);
    this.element = h("div.board", null, this.#result, this.#asks, this.#idle, this.#view, this.#actions);
  }

  draw() {
    const room = this.#room;
    const asks = room.over ? [] : room.asks;
    for (const [ask, panel] of this.#panels) {
      if (asks.includes(ask)) continue;
      panel.element.remove();
      this.#panels.delete(ask);
    }
    for (const ask of asks) {
      if (!this.#panels.has(ask)) {
        const panel = askPanel(room, ask);
        this.#panels.set(ask, panel);
        this.#asks.append(panel.element);
        if (focusIsFree()) panel.focus();
      }
      this.#panels.get(ask).tick();
    }
    this.#idle.hidden = asks.length > 0 || room.over || room.watching;
    refresh(
      this.#idle,
      room.seats[room.seat]?.state === "autoplay" ? "The bot is playing for you." : "Nothing is asked of you now.",
    );
    refresh(this.#result, room.result, () => room.result !== null && section("Result", room.result));
    refresh(this.#view, room.view, () => room.view !== null && section("View", room.view));
    this.#actions.hidden = room.over || room.watching;
  }
}

function section(title, value) {
  return h("section.panel.data", { "aria-label": title }, h("h2", null, title), laidOut(value));
}

function actionForm(room) {
  const kind = h("input", { required: true, maxlength: 256, autocapitalize: "off", spellcheck: "false" });
  const data = valueField("Data", null);
  const sent = h("span.muted", { role: "status" });
  async function send() {
    fill(sent);
    await room.act(kind.value, data.read());
    fill(sent, `Sent ${kind.value}.`);
  }
  return h(
    "details.panel",
    null,
    h("summary", null, "Send an action"),
    form(
      "form.stack",
      send,
      labelled("Kind", kind),
      data.element,
      h("div.row", null, h("button", null, "Send action"), sent),
    ),
  );
}
