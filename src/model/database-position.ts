/**
 * How far a tracker's database has been written. Whoever remembers a position that the database lacks can prove that
 * the database was restored from an older copy.
 */
export interface DatabasePosition {
  cluster: number;
  /** The time at which a tracker began to lead. It is also the middle of the ids of the jobs that it accepts. */
  term: number;
  /** The number of transactions in that term. */
  commits: number;
}
