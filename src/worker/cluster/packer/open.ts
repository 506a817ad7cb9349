import { closeSync, constants, fstatSync, lstatSync, openSync } from "node:fs";
import { systemCode } from "../../../model/errors.ts";

const UNTRUSTING = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** The same, for many files of one folder, in a thread that may block. */
export function taskFileOpener(folder: string): (name: string) => { fd: number; size: number } | null {
  const owner = lstatSync(folder, { throwIfNoEntry: false })?.uid;
  return (name) => {
    let fd;
    try {
      fd = openSync(`${folder}/${name}`, UNTRUSTING);
    } catch (error) {
      if (["ENOENT", "ELOOP", "ENXIO"].includes(systemCode(error) ?? "")) return null;
      throw error;
    }
    const stats = fstatSync(fd);
    if (stats.isFile() && stats.uid === owner) return { fd, size: stats.size };
    closeSync(fd);
    return null;
  };
}
