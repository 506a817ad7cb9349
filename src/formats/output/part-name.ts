/** Returns the name of a task's part file, such as `part-00007`, without any suffix. */
export const partNameOf = (taskIndex: number): string => `part-${String(taskIndex).padStart(5, "0")}`;
