// A page's surroundings, worked by hand: the WebSocket and the host behind it, the clock, the window's events.

/** Resolves once every promise that can go on has done so. */
export const settled = () => new Promise(setImmediate);

export class Stage {
  now = 0;
  sockets = [];
  #timers = new Set();

  constructor() {
    const stage = this;
    this.window = new EventTarget();
    this.document = Object.assign(new EventTarget(), { hidden: false });
    Math.random = () => 1;
    Object.assign(globalThis, {
      performance: { now: () => this.now * 1000 },
      document: this.document,
      addEventListener: (...args) => this.window.addEventListener(...args),
      setTimeout: (run, delay) => {
        const timer = { run, at: this.now + delay / 1000 };
        this.#timers.add(timer);
        return timer;
      },
      clearTimeout: (timer) => this.#timers.delete(timer),
      WebSocket: class {
        outbox = [];
        closed = false;
        bufferedAmount = 0;

        constructor(url) {
          this.url = url;
          stage.sockets.push(this);
        }

        send(text) {
          this.outbox.push(JSON.parse(text));
        }

        close() {
          this.closed = true;
        }
      },
    });
  }

  get socket() {
    return this.sockets.at(-1);
  }

  get timers() {
    return this.#timers.size;
  }

  /** Time passes and no timer fires, as in a frozen tab. */
  setNow(now) {
    this.now = now;
  }

  /** Accept a connection. A client that is between tries is told not to wait. */
  async open() {
    await settled();
    if (this.socket.closed) await this.signal("online");
    this.socket.onopen();
  }

  async cut(code = 1006) {
    this.socket.onclose({ code });
    await settled();
  }

  async host(...frame) {
    this.socket.onmessage({ data: JSON.stringify(frame) });
    await settled();
  }

  sent() {
    return this.socket.outbox.splice(0);
  }

  async signal(name) {
    (name === "visibilitychange" ? this.document : this.window).dispatchEvent(new Event(name));
    await settled();
  }

  async fire() {
    const [timer] = [...this.#timers].sort((a, b) => a.at - b.at);
    this.#timers.delete(timer);
    this.now = Math.max(this.now, timer.at);
    timer.run();
    await settled();
  }

  /** Let time pass until the client sends, hangs up or connects. */
  async wait() {
    const state = () => `${this.sockets.length} ${this.socket.outbox.length} ${this.socket.closed}`;
    for (const before = state(); state() === before && this.timers; ) await this.fire();
  }
}
