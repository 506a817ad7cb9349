// Loaded into a service with --require. On SIGUSR2 it collects all garbage, and says how much is left.

const { getHeapStatistics, setFlagsFromString } = require("node:v8");
const { runInNewContext } = require("node:vm");

delete process.env.NODE_OPTIONS;

process.on("SIGUSR2", () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  collect();
  // Buffers and native objects go only in the turn after their collection.
  setTimeout(() => {
    collect();
    const { heapUsed, external, rss } = process.memoryUsage();
    const figures = { liveBytes: heapUsed + external, nativeBytes: rss - getHeapStatistics().total_physical_size };
    process.stderr.write(`${JSON.stringify(figures)}\n`);
  }, 20);
});
