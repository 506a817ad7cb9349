// The names that have a special meaning in an output folder. docs/internals/stored-data.md shows the whole layout.

export const SUCCESS_MARKER = "_SUCCESS";
/** Holds the claims of jobs, and the files that they have not published. */
export const CLAIMS_FOLDER = "_temporary";
/** Holds the unpublished files of a Java job. The number is the id of the application's attempt. */
export const HADOOP_JOB_FOLDER = `${CLAIMS_FOLDER}/1`;
/** Holds the output record. Hadoop's local file system leaves names of the form `.NAME.crc` out of its listings. */
export const RECORD_FOLDER = ".howdah-record.crc";
/** Holds the files of a failed array, which must not replace a complete output until a rerun has succeeded. */
export const WITHHELD_FOLDER = ".howdah-withheld.crc";
/** The record has a folder to itself, because DuckDB's `out/*` would read even a hidden file as data. */
export const RECORD_FILE = `${RECORD_FOLDER}/record`;
export const BOOKKEEPING_NAMES = [CLAIMS_FOLDER, RECORD_FOLDER, WITHHELD_FOLDER];

/** Whether a job skips this name in its input, as Hadoop does. */
export const isHiddenName = (name: string): boolean => /^[_.]/.test(name);
