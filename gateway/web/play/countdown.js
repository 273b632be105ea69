// The time that an ask has left.

import { h, refresh } from "./dom.js";

const URGENT = 5;

/** `tick()` draws it, and it then runs for as long as it is on the page and `ask()` gives an open ask. */
export function countdown(room, ask) {
  const element = h("span.countdown", { role: "timer", "aria-label": "Time left" });
  let timer;

  function tick() {
    clearTimeout(timer);
    const left = ask() ? room.timeLeft(ask()) : null;
    element.hidden = left === null;
    if (left === null) return;
    const seconds = Math.ceil(left);
    refresh(
      element,
      seconds < 100 ? `${seconds}` : `${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`,
    );
    element.classList.toggle("urgent", left <= URGENT);
    element.style.setProperty("--left", left / ask().timeout || 0);
    if (element.isConnected && room.asks.includes(ask())) timer = setTimeout(tick, 250);
  }

  return { element, tick };
}
