import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These start first, so that no core is left idle while one of them ends alone. Most are small files. */
const LONGEST = [
  "web/views.browser",
  "conformance/conformance.system",
  "runner/mapreduce.property.system",
  "web/actions.browser",
  "server/postgres.services",
  "conformance/conformance",
  "storage/s3-store.services",
  "storage/remote-jobs.services",
  "cli/failures",
  "autoscale/kubernetes.services",
  "cache/remote.services",
  "shuffle/fetch.cluster",
  "hadoop/fs-shell.services",
  "tracker/crashes.system",
  "simulator/simulation",
  "net/network.system",
];

/** A test's folder is its subject. A suffix before `.test.js` says what it needs beyond Node. */
const needing = (needs) => `test/**/*.${needs}.test.js`;
/** Each test in these files runs many commands, so their local half is in the system project. */
const SLOW_ANYWHERE = "test/{sdk/pipeline-runs,client/reruns}.anywhere.test.js";

const rankOf = ({ moduleId }) => {
  const index = LONGEST.findIndex((name) => moduleId.endsWith(`/test/${name}.test.js`));
  return index < 0 ? LONGEST.length : index;
};

class LongestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => rankOf(a) - rankOf(b));
  }
}

// A project does not extend the root, since a `maxWorkers` of its own would win over the command line's.
const project = (name, settings) => ({
  test: {
    name,
    // These only stop a test that hangs. Speed is the benchmark's business.
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    ...settings,
  },
});

export default defineConfig({
  test: {
    // Tests spend much of their time waiting for other processes, which one more file at a time puts to use.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: LongestFirst },
    projects: [
      project("main", {
        include: ["test/**/*.test.js"],
        exclude: [needing("{cluster,system,soak,services,browser,references,java}"), SLOW_ANYWHERE],
      }),
      // Each of these starts a tracker and workers, or installs the package.
      project("cluster", { include: [needing("{cluster,anywhere}")], env: { TEST_PLACE: "cluster" } }),
      // These take long, or need root on Linux for namespaces, mounts and accounts.
      project("system", { include: [needing("system"), SLOW_ANYWHERE] }),
      // These need real servers, which test/with-services.sh installs and starts.
      project("services", { include: [needing("services")] }),
      // These need pyarrow and DuckDB, which test/with-references.sh installs.
      project("references", { include: [needing("references")] }),
      // These need a JDK and the jars that test/with-java.sh fetches.
      project("java", { include: [needing("java")], testTimeout: 300_000 }),
      // These need Chromium.
      project("browser", { include: [needing("browser")] }),
      // Some of these need the machine to themselves. With SOAK=short they are a tenth as long, or less.
      project("soak", { include: [needing("soak")], fileParallelism: false, testTimeout: 3_600_000 }),
    ],
  },
});
