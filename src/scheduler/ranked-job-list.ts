export interface Ranked {
  /** Lower goes first. It must not change while the job is in a line. */
  rank: number;
}

/** Jobs in the order of service. Most join at the back and leave from the front. */
export class RankedJobList<Job extends Ranked> {
  /** Kept apart, since most walks along a line end here. */
  #first: Job | undefined;
  #size = 0;
  readonly #jobs: Job[] = [];

  at(position: number): Job | undefined {
    return position === 0 ? this.#first : position < this.#size ? this.#jobs[position] : undefined;
  }

  /** Puts the job in the line or takes it out. */
  setMembership(job: Job, isMember: boolean): void {
    const position = this.#positionFor(job.rank);
    if (isMember === (this.#jobs[position] === job)) return;
    if (isMember) this.#jobs.splice(position, 0, job);
    else this.#jobs.splice(position, 1);
    this.#first = this.#jobs[0];
    this.#size = this.#jobs.length;
  }

  #positionFor(rank: number): number {
    let low = 0;
    for (let high = this.#jobs.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (this.#jobs[middle]!.rank < rank) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
