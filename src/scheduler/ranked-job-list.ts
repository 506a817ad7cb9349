export interface Ranked {
  /** A lower rank goes first. The rank is unique, and must not change while the job is in a list. */
  rank: number;
}

/** Jobs sorted by rank. An array is enough, because most jobs join at the back and leave from the front. */
export class RankedJobList<Job extends Ranked> {
  /** The first job and the size are cached, because most iterations stop at the first job. */
  #first: Job | undefined;
  #size = 0;
  readonly #jobs: Job[] = [];

  at(position: number): Job | undefined {
    if (position === 0) return this.#first;
    return position < this.#size ? this.#jobs[position] : undefined;
  }

  /** Adds the job to the list or removes it. Both are idempotent. */
  setMembership(job: Job, isMember: boolean): void {
    const position = this.#positionFor(job.rank);
    if (isMember === (this.#jobs[position] === job)) return;
    if (isMember) this.#jobs.splice(position, 0, job);
    else this.#jobs.splice(position, 1);
    this.#first = this.#jobs[0];
    this.#size = this.#jobs.length;
  }

  /** A binary search for the first job whose rank is not lower. */
  #positionFor(rank: number): number {
    let low = 0;
    let high = this.#jobs.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#jobs[middle]!.rank < rank) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
