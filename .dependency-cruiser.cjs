// The layering rules of docs/internals/architecture.md. Every part may use `model` and `vendor`.

const MAY_USE = {
  model: [],
  vendor: [],
  scheduler: [],
  storage: [],
  functions: [],
  system: ["storage"],
  net: [],
  conf: [],
  pools: [],
  tracker: ["scheduler", "pools", "conf", "storage", "system", "net"],
  cache: ["storage", "system", "net"],
  engine: ["functions", "storage", "system", "net"],
  worker: ["cache", "storage", "system", "net"],
  // The client embeds a tracker and a worker to run local jobs.
  client: ["conf", "storage", "system", "net", "cache", "tracker", "worker"],
  hadoop: ["client", "conf", "storage", "system"],
  scripts: ["client", "functions", "hadoop", "storage", "system"],
  // The command also starts trackers and workers.
  cli: ["client", "hadoop", "scripts", "system", "net", "tracker", "worker"],
};

/** `hadoop fs -text` reads files as a task would. */
const MAY_USE_FILES = { hadoop: ["engine/input/stored-text\\.ts$"] };

const rule = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...Object.entries(MAY_USE).map(([part, others]) =>
      rule(
        `${part}-layer`,
        { path: `^src/${part}/` },
        {
          path: "^src/",
          pathNot: [
            `^src/(${["model", "vendor", part, ...others].join("|")})/`,
            ...(MAY_USE_FILES[part] ?? []).map((file) => `^src/${file}`),
          ],
        },
      ),
    ),
    rule("unlisted-part", { path: "^src/", pathNot: `^src/((${Object.keys(MAY_USE).join("|")})/|index\\.ts)` }, {}),
    rule("page-on-the-api-alone", { path: "^web/" }, { path: "^src/", pathNot: "^src/model/" }),
    rule("page-only-as-built", { path: "^src/" }, { path: "^web/" }),
    rule("pure-scheduler", { path: "^src/scheduler/" }, { pathNot: "^src/(model|scheduler)/" }),
    rule("kernels-stand-alone", { path: "^src/kernels/" }, { pathNot: "^src/kernels/" }),
    rule("kernels-only-as-wasm", { pathNot: "^src/kernels/" }, { path: "^src/kernels/" }),
    rule("no-cycles", {}, { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } }),
    rule("no-missing-modules", {}, { couldNotResolve: true }),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
