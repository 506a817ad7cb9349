/** Copies and moves in an object store, which cannot rename. Markers are written last, and a failure is undone. */
export interface ObjectCopier {
  /** Copies an object within the store, with its metadata. */
  copyFile(from: string, to: string, signal?: AbortSignal): Promise<void>;
  /** Moves a file or a folder. Nothing may be at `to`. */
  move(from: string, to: string, signal?: AbortSignal): Promise<void>;
  /** `fill` writes `names` below a new folder, and they are removed if it rejects. A folder's name ends in a slash. */
  fillFolder(folder: string, names: string[], fill: () => Promise<void>): Promise<void>;
  /** Says whether a copy or a move is still filling this folder, and undoes one whose process was killed. */
  recoverFolder(folder: string): Promise<"finished" | "unfinished" | "undone">;
}
