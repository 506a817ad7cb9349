interface Link<T> {
  item: T;
  older: Link<T> | null;
  newer: Link<T> | null;
}

/**
 * A set in insertion order. A built-in `Set` has that order too, but finding its first item walks over the deleted
 * ones.
 */
export class LinkedSet<T> {
  readonly #links = new Map<T, Link<T>>();
  #oldest: Link<T> | null = null;
  #newest: Link<T> | null = null;

  get oldest(): T | undefined {
    return this.#oldest?.item;
  }

  /** Returns whether the item was new. */
  add(item: T): boolean {
    if (this.#links.has(item)) return false;
    const link = { item, older: this.#newest, newer: null };
    if (this.#newest) this.#newest.newer = link;
    else this.#oldest = link;
    this.#newest = link;
    this.#links.set(item, link);
    return true;
  }

  delete(item: T): boolean {
    const link = this.#links.get(item);
    if (!link) return false;
    if (link.older) link.older.newer = link.newer;
    else this.#oldest = link.newer;
    if (link.newer) link.newer.older = link.older;
    else this.#newest = link.older;
    return this.#links.delete(item);
  }
}
