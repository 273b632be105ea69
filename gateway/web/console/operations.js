// The cards that follow a drain, an undrain or a rollout, from its start to its outcome.

import { h, redraw } from "./dom.js";
import { ask, host, refresh } from "./host.js";
import { report } from "./outcomes.js";
import { block, button, gauge, roomLink, table } from "./parts.js";
import { ago, count, duration, number } from "./words.js";

const SHOWN_FOR = 600;
const DISMISSED = "fkshard console dismissed";
const dismissed = new Set(JSON.parse(sessionStorage.getItem(DISMISSED) ?? "[]"));

const idOf = ({ run, number }) => `operation-${run}-${number}`;
const isRunning = ({ run, ended }) => ended === null && run === host.fleet.run;

function dismiss(operations) {
  for (const operation of operations) dismissed.add(idOf(operation));
  sessionStorage.setItem(DISMISSED, JSON.stringify([...dismissed].slice(-100)));
  redraw();
}

/** `accepted` is called once the host has the order, and then the new card takes the focus. */
export async function begin(order, accepted) {
  const { run } = host.fleet;
  const over = host.operations.filter((each) => !isRunning(each));
  const operation = { ...(await ask("begin", order)), run };
  // Until the next overview, the fleet is known only as it was before the order.
  if (!host.operations.some((each) => idOf(each) === idOf(operation))) {
    host.operations.push({ ...operation, isAhead: true });
  }
  dismiss(over);
  accepted();
  queueMicrotask(() => document.getElementById(idOf(operation))?.focus());
  refresh();
}

export function operationCards(fleet) {
  const isRecent = ({ ended }) => ended === null || fleet.uptime - ended < SHOWN_FOR;
  const shown = host.operations.filter((each) => isRecent(each) && !dismissed.has(idOf(each)));
  return shown.reverse().map((operation) => card(operation, fleet));
}

/** Whether the fleet's operation is one that has a card. */
export function isFollowed(name) {
  const called = ({ command, shard }) => (shard ? `${command} ${shard}` : command);
  return host.operations.some((operation) => isRunning(operation) && called(operation.order) === name);
}

function card(operation, fleet) {
  const { tone, title, text, share } = report(operation, fleet);
  const { result, held, began, ended } = operation;
  const id = idOf(operation);
  const running = isRunning(operation);
  const close = () => {
    dismiss([operation]);
    document.querySelector("h1")?.focus();
  };
  const when = running
    ? `${duration(fleet.uptime - began)} of ${duration(operation.order.timeout)}`
    : ended !== null && ago(fleet.uptime - ended);
  const progress = { role: "progressbar", "aria-label": title, "aria-valuenow": Math.round(100 * share) };
  return h("section.card.operation", { key: id, id, class: tone, tabindex: -1, "aria-busy": running, "aria-label": title },
    h("div.heading", null,
      h("div.row", null, h("h2", { "aria-live": "polite" }, title), h("span.quiet", null, when)),
      button("Dismiss", close, { class: "plain", title: running ? "Hides this card. The command goes on." : null }),
    ),
    share !== undefined && gauge(share, progress),
    h("p", null, text),
    result?.error && block(result.error),
    held > 0 && heldRooms(result.held_rooms, held),
  );
}

function heldRooms(rooms, total) {
  const columns = [
    { name: "Room", kind: "lead", cell: ({ room }) => roomLink(room) },
    { name: "Shard", kind: "state", cell: ({ shard }) => shard },
    { name: "Why", kind: "wide", cell: ({ reason }) => reason },
  ];
  return h("details", { open: total <= 5 },
    h("summary", null, `${count(total, "room")} did not move`),
    table(columns, rooms, ({ room }) => room),
    total > rooms.length && h("p.quiet", null, `And ${number(total - rooms.length)} more.`),
  );
}
