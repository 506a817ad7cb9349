/**
 * How far a tracker's database has been written. A process that remembers a position which the database lacks can
 * prove that the database was restored from an older copy.
 */
export interface DatabasePosition {
  cluster: number;
  /** The time at which a tracker began to lead. It is also the middle number in the ids of the term's jobs. */
  term: number;
  /** The number of transactions in that term. */
  commits: number;
}
