import { defineConfig } from "vitest/config";

const project = (name, files) => ({ extends: true, test: { name, ...files } });

export default defineConfig({
  test: {
    // These only stop a test that hangs. Speed is the benchmark's business.
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    maxWorkers: "100%",
    projects: [
      project("main", { include: ["test/**/*.test.js"], exclude: ["test/{cluster,system,soak,services,web}/**"] }),
      // Each of these starts a tracker and workers, or installs the package.
      project("cluster", { include: ["test/{cluster,anywhere}/**/*.test.js"], env: { TEST_PLACE: "cluster" } }),
      // These take long, or need root on Linux for namespaces, mounts and accounts.
      project("system", { include: ["test/system/**/*.test.js"] }),
      // These need real servers, which test/services/run.sh installs and starts.
      project("services", { include: ["test/services/**/*.test.js"] }),
      // These need Chromium.
      project("web", { include: ["test/web/**/*.test.js"] }),
      // Each of these needs the machine to itself. With SOAK=short they are a tenth as long, or less.
      project("soak", { include: ["test/soak/**/*.test.js"], fileParallelism: false, testTimeout: 3_600_000 }),
    ],
  },
});
