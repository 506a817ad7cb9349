import { useSyncExternalStore } from "react";

/** A value that lives outside React, with a hook that follows it. */
export function createObservable<T>(value: T) {
  const listeners = new Set<() => void>();
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  };
  const get = () => value;
  return {
    get,
    set(next: T) {
      value = next;
      for (const listener of listeners) listener();
    },
    useValue: () => useSyncExternalStore(subscribe, get),
  };
}

/** Wraps `localStorage`, which a browser may refuse. The page then still works, but remembers nothing once closed. */
export const browserStorage = {
  read(name: string): string | null {
    try {
      return localStorage.getItem(`howdah.${name}`);
    } catch {
      return null;
    }
  },
  write(name: string, value: string | null): void {
    try {
      if (value === null) localStorage.removeItem(`howdah.${name}`);
      else localStorage.setItem(`howdah.${name}`, value);
    } catch {
      // The value is then kept only in memory.
    }
  },
};
