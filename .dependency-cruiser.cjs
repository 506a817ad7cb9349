// The layering rules of docs/internals/architecture.md. `npm run layers` checks them.

/** Every folder may import these. */
const SHARED = ["util", "model", "vendor"];

/** What each folder of `src` may import besides SHARED. An entry can name a sub-folder. */
const MAY_IMPORT = {
  vendor: [],
  util: [],
  model: [],
  protocol: [],
  scheduler: ["protocol"],
  tracker: ["protocol", "scheduler"],
  net: ["protocol"],
  storage: ["net"],
  system: ["protocol", "storage"],
  jvm: ["storage"],
  values: [],
  sdk: ["values", "formats/descriptor", "formats/rows", "system"],
  records: ["system"],
  formats: ["records", "values", "storage"],
  shuffle: ["protocol", "records", "formats/codecs", "storage", "system", "net"],
  runner: ["protocol", "records", "formats", "shuffle", "values", "sdk", "jvm", "storage", "system"],
  cache: ["protocol", "formats/codecs", "storage", "system", "net"],
  worker: ["protocol", "cache", "shuffle", "storage", "system", "net"],
  autoscale: ["protocol", "system", "net"],
  server: [
    "protocol",
    "scheduler",
    "tracker",
    "autoscale",
    "hadoop/conf",
    "hadoop/yarn-rest",
    "storage",
    "system",
    "net",
  ],
  client: ["protocol", "sdk", "hadoop/conf", "storage", "system", "net"],
  local: ["protocol", "client", "tracker", "worker", "cache", "storage", "system", "net"],
  "run-job": ["protocol", "client", "local", "system"],
  terminal: ["client"],
  hadoop: [
    "protocol",
    "client",
    "run-job",
    "local/scratch-folder.ts",
    "terminal",
    "formats",
    "jvm",
    "storage",
    "system",
  ],
  "job-loader": ["client", "sdk", "formats/descriptor", "hadoop/streaming", "storage"],
  cli: [
    "protocol",
    "client",
    "local",
    "run-job",
    "terminal",
    "hadoop",
    "job-loader",
    "server",
    "worker",
    "system",
    "net",
  ],
};

/**
 * The order inside each folder that has sub-folders, lowest first. A sub-folder or file may import only those that
 * come before it. A file that is not listed is lowest of all, so it imports no sub-folder.
 */
const INNER_ORDER = {
  autoscale: ["kubernetes", "slurm", "create-provider.ts", "pool-controller.ts", "autoscaler.ts"],

  cache: ["fetcher", "file-resolver.ts", "disk.ts", "transfer.ts", "entry-store.ts", "inspector.ts", "cache.ts"],

  cli: [
    "parser",
    "options",
    "output",
    "services",
    "run-attached.ts",
    "commands",
    "program.ts",
    "prestart-runner.ts",
    "main.ts",
  ],

  client: ["specs", "backend", "cluster"],

  local: ["history", "backend"],

  formats: [
    "descriptor",
    "rows",
    "streams",
    "codecs",
    "splits",
    "interfaces",
    "typed-bytes",
    "text",
    "cells",
    "csv",
    "json-lines",
    "parquet",
    "sequence-file",
    "fixed-length",
    "xml",
    "format-table.ts",
    "input",
    "output",
  ],

  hadoop: ["conf", "yarn-rest", "options", "home", "fs-shell", "compatibility", "streaming", "java", "commands"],

  model: ["columns", "files", "attempts", "pipeline-steps.ts", "secrets", "resubmission"],

  protocol: ["schemas", "report.ts"],

  runner: ["programs", "attempt", "lifecycle", "executors", "main.ts"],

  sdk: ["bundler", "runtime", "testing"],

  server: [
    "config",
    "db",
    "disk-space-guard.ts",
    "auth",
    "endpoint.ts",
    "staging",
    "credentials",
    "jobs",
    "workers",
    "logs",
    "worker-link",
    "admission",
    "insight",
    "metrics",
    "maintenance",
    "http",
    "backup",
    "context.ts",
    "assembly.ts",
    "leader-term.ts",
    "failover",
    "service.ts",
  ],

  shuffle: ["client", "server"],

  storage: ["commit", "local-fs", "remote", "hdfs", "s3", "store-registry.ts", "listing"],

  system: ["processes", "drivers", "umask.ts"],

  tracker: ["insight"],

  values: ["serialization"],

  worker: ["launcher", "runners", "jobs", "worker.ts", "cluster"],
};

const rule = (name, from, to) => ({ name, severity: "error", from, to });
/** A pattern for the named files, and for everything inside the named folders. */
const within = (parent, names) => `^${parent}/(${names.join("|").replaceAll(".", "\\.")})(/|$)`;

function outerRule([folder, others]) {
  const shared = folder === "util" ? [] : SHARED;
  const allowed = within("src", [folder, ...shared, ...others]);
  return rule(`${folder}-layer`, { path: `^src/${folder}/` }, { path: "^src/", pathNot: allowed });
}

function innerRules([folder, order]) {
  const parent = `src/${folder}`;
  const unlisted = { path: `^${parent}/`, pathNot: within(parent, order) };
  const upward = order.slice(0, -1).map((name, index) => {
    const higher = within(parent, order.slice(index + 1));
    return rule(`${folder}-order`, { path: within(parent, [name]) }, { path: higher });
  });
  return [...upward, rule(`${folder}-order`, unlisted, { path: within(parent, order) })];
}

/** Refuses a folder or sub-folder that the tables above leave out, because no rule would cover it. */
function completenessRules() {
  const listedFolders = within("src", [...Object.keys(MAY_IMPORT), "kernels", "index.ts"]);
  const subFolders = Object.keys(MAY_IMPORT).map((folder) => {
    const listed = within(`src/${folder}`, INNER_ORDER[folder] ?? []);
    return rule("unlisted-sub-folder", {}, { path: `^src/${folder}/[^/]+/`, pathNot: listed });
  });
  return [rule("unlisted-folder", {}, { path: "^src/", pathNot: listedFolders }), ...subFolders];
}

module.exports = {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(outerRule),
    ...Object.entries(INNER_ORDER).flatMap(innerRules),
    ...completenessRules(),
    rule("web-uses-only-the-api", { path: "^web/" }, { path: "^src/", pathNot: "^src/(util|model|protocol)/" }),
    rule(
      "sql-only-in-db",
      { path: "^src/", pathNot: "^src/server/db/" },
      { path: "node_modules/(kysely|libsql|pg)/" },
    ),
    rule("web-only-as-built", { path: "^src/" }, { path: "^web/" }),
    rule("pure-scheduler", { path: "^src/scheduler/" }, { pathNot: "^src/(util|model|protocol|scheduler)/" }),
    rule("kernels-stand-alone", { path: "^src/kernels/" }, { pathNot: "^src/kernels/" }),
    rule("kernels-only-as-wasm", { pathNot: "^src/kernels/" }, { path: "^src/kernels/" }),
    rule("no-cycles", {}, { circular: true }),
    rule("no-missing-modules", {}, { couldNotResolve: true }),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    // Type-only imports count, for the layers and for cycles.
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default"] },
  },
};
