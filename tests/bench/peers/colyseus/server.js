// The relay game on Colyseus. It prints its port, and exits when its standard input closes.

import { Room, defineRoom, defineServer } from "@colyseus/core";
import { WebSocketTransport } from "@colyseus/ws-transport";

const SEATS = 3;
const TIMEOUT = 30;

class Relay extends Room {
  maxClients = SEATS;
  // There is no state to patch, but this also sets how often the room's clock ticks. The default is
  // 20 times a second and `null` makes it 60, while once is enough for a turn's timeout.
  patchRate = 1000;
  turn = 0;
  timer = null;

  messages = {
    answer: (client, { id, value }) => {
      const seat = this.turn % SEATS;
      if (this.timer === null || client !== this.clients[seat] || id !== this.turn) return;
      this.timer.clear();
      this.broadcast("move", { seat, number: value });
      this.turn += 1;
      this.ask();
    },
  };

  onJoin() {
    if (this.clients.length === SEATS) this.ask();
  }

  onLeave() {
    this.timer?.clear();
    this.timer = null;
  }

  ask() {
    this.clients[this.turn % SEATS].send("ask", { id: this.turn, kind: "number", timeout: TIMEOUT });
    this.timer = this.clock.setTimeout(() => this.disconnect(), TIMEOUT * 1000);
  }
}

// The other contestants ping after 20 s, so this one is spared its default of 3 s.
const transport = new WebSocketTransport({ pingInterval: 20_000 });
const server = defineServer({ rooms: { relay: defineRoom(Relay) }, transport, greet: false });
await server.listen(0, "127.0.0.1");
console.log(transport.server.address().port);
process.stdin.on("end", () => process.exit()).resume();
