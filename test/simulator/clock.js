/** Simulated time, in whole milliseconds. Actions for one moment run in the order in which they were planned. */
export class SimulatedClock {
  now = 0;
  #actions = new Map();
  #done = 0;
  #latest = 0;

  after(ms, action) {
    const at = this.now + Math.ceil(ms);
    this.#latest = Math.max(this.#latest, at);
    if (!this.#actions.get(at)?.push(action)) this.#actions.set(at, [action]);
  }

  /** Repeats `action` until it returns false. */
  every(ms, action) {
    this.after(ms, () => action() !== false && this.every(ms, action));
  }

  /** Runs the simulation until the condition holds, and returns whether it did before the time was up. */
  runUntil(condition, limitMs = Infinity) {
    for (const end = this.now + limitMs; !condition();) {
      let actions = this.#actions.get(this.now);
      while (!actions || this.#done === actions.length) {
        if (this.now >= Math.min(end, this.#latest)) return false;
        if (actions) this.#actions.delete(this.now);
        this.#done = 0;
        actions = this.#actions.get(++this.now);
      }
      actions[this.#done++]();
    }
    return true;
  }
}
