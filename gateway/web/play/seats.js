// Who sits where. Seats are numbered from 0, as the game's own data numbers them.

import { h } from "./dom.js";

export function seatList(room) {
  return h(
    "ol.seats",
    null,
    room.seats.map(({ name, state }, index) =>
      h(
        "li",
        { "data-state": state },
        h("span.number", null, index),
        h("bdi", null, state === "empty" ? "Free seat" : name),
        index === room.seat && h("span.tag", null, "you"),
        state !== "empty" && h("span.state", null, state),
      ),
    ),
  );
}
