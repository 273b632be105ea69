// The card table as a page of its own, against two bots: all that a front end needs around it.

import { connect } from "../fkshard.js";
import { cardTable } from "./table.js";

const say = (text) => (document.querySelector("body > p").textContent = text);

function show(client, room) {
  const table = cardTable(room, { onProblem: say, onAgain: () => deal(client) });
  document.querySelector("main").replaceChildren(table.element);
  room.on("change", table.draw);
  room.on("event", (event) => document.querySelector("[role=log]").append(table.narrate(event), " "));
}

async function deal(client) {
  show(client, await client.create("doudizhu", null, { bots: 2, private: true }));
}

try {
  // With a storage, a reload comes back as the same player, whose rooms are then in `client.rooms`.
  const client = await connect("../ws", { name: "Guest", storage: sessionStorage });
  client.on("disconnected", () => say("Reconnecting…"));
  client.on("reconnected", () => say(""));
  client.on("close", (error) => say(error.message));
  if (client.rooms.length > 0) show(client, client.rooms[0]);
  else await deal(client);
} catch (error) {
  say(error.message);
}
