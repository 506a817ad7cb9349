/** Matches one option, which is a run of plain characters and quoted parts. */
const OPTION_PATTERN = /(?:[^\s"']+|"[^"]*"|'[^']*')+/g;
const PLACEHOLDER_PATTERN = /@taskid@|<LOG_DIR>|\$\w+|\$\{\w+\}|\{\{\w+\}\}/g;
const BYTES_BY_UNIT: Record<string, number> = { "": 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 };

/** Splits a string of JVM options at white space. Quotes keep an option together, as they do in Hadoop's scripts. */
export function splitJvmOptions(text: string): string[] {
  const options = text.match(OPTION_PATTERN) ?? [];
  return options.map((option) => option.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** Fills in what YARN and its shell fill in: `@taskid@`, `<LOG_DIR>`, and variables as in `$PWD` and `{{PWD}}`. */
export function expandTaskJvmOptions(
  options: string[],
  task: { attempt: string; logFolder: string; variables: Record<string, string | undefined> },
): string[] {
  const expand = (placeholder: string) => {
    if (placeholder === "@taskid@") return task.attempt;
    if (placeholder === "<LOG_DIR>") return task.logFolder;
    return task.variables[placeholder.replace(/\W/g, "")] ?? "";
  };
  return options.map((option) => option.replace(PLACEHOLDER_PATTERN, expand)).filter(Boolean);
}

/** Returns the heap size that the last -Xmx sets, or undefined if there is none. */
export function findMaxHeapBytes(options: string[]): number | undefined {
  const match = options.map((option) => /^-Xmx(\d+)([kmgt]?)$/i.exec(option)).findLast(Boolean);
  return match ? Number(match[1]) * BYTES_BY_UNIT[match[2]!.toLowerCase()]! : undefined;
}
