/** One connection. Messages keep their order, may be late, and are lost if it breaks while they are on their way. */
export class Link {
  isOpen = true;
  #world;
  #worker;
  #arrivals = { up: 0, down: 0 };

  constructor(world, worker) {
    this.#world = world;
    this.#worker = worker;
  }

  get carriesHeartbeats() {
    return this.isOpen && this.#worker.isReachable;
  }

  send(direction, deliver) {
    const { time, random, isInjectingFaults } = this.#world;
    const delayMs = isInjectingFaults && random(50) === 0 ? random(4000) : random(10);
    const at = Math.max(time.now + delayMs, this.#arrivals[direction], this.#worker.cutOffUntil);
    this.#arrivals[direction] = at;
    time.after(at - time.now, () => this.isOpen && deliver());
  }
}
