// A real disk that can fill: a small tmpfs, in a mount namespace of the test's own.

import { mkdirSync } from "node:fs";
import { expect } from "vitest";
import { namespace } from "./namespaces.js";
import { HOWDAH } from "./sandbox.js";

/** `options` are those of tmpfs, such as `size=1m`. */
export async function smallDisk(box, folder, options) {
  mkdirSync(box.path(folder), { recursive: true });
  const host = await namespace(box, "--mount");
  host.sh(`mount -t tmpfs -o mode=755,${options} none ${folder}`);
  return {
    ...host,
    howdah: (...args) => box.spawn([...host.wrapper, ...HOWDAH, ...args.flat()]),
    resize: (more) => host.sh(`mount -o remount,${more} ${folder}`),
    files: () => host.sh(`cd ${folder}; find . -mindepth 1 | cut -c3- | sort`).split("\n").filter(Boolean),
  };
}

export const isFull = (place) => expect.stringMatching(new RegExp(`The disk is full.*${place}[^]*Free some space`));
