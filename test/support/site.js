// What the tests of Slurm and of Kubernetes share: machines on which an ordinary account can run Howdah.

import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { expect, vi } from "vitest";
import { readEnvFile } from "../../src/system/env-file.ts";
import { namespace, network } from "./namespaces.js";
import { executable, PROJECT } from "./sandbox.js";

export const ALICE = 42_001;

/** Each poll starts a process, so polls are infrequent. */
const PACE = { timeout: 90_000, interval: 250 };

export const until = (isSo) => vi.waitUntil(isSo, PACE);

/** Replaces `expect.poll`, which loses track of tests that run concurrently. */
export function soon(look) {
  const eventually = (matcher) => (wanted) => vi.waitFor(async () => expect(await look())[matcher](wanted), PACE);
  return Object.fromEntries(
    ["toBe", "toEqual", "toMatch", "toMatchObject"].map((name) => [name, eventually(name)]),
  );
}

/**
 * Hosts that share the sandbox, the account alice, and `howdah` on the PATH, wherever the project and Node really are.
 */
export async function machines(box, count) {
  chmodSync(box.root, 0o755);
  mkdirSync(box.path("project"));
  box.write({
    passwd: `${readFileSync("/etc/passwd", "utf8")}alice:x:${ALICE}:${ALICE}::${box.path("home")}:/bin/sh\n`,
    group: `${readFileSync("/etc/group", "utf8")}alice:x:${ALICE}:\n`,
    hosts: "127.0.0.1 localhost\n",
    "bin/node": "",
    "bin/howdah": executable(
      `#!/bin/sh\nexec ${box.path("bin/node")} ${box.path("project/dist/bin/howdah.js")} "$@"\n`,
    ),
  });
  const [mounts, hosts] = await Promise.all([namespace(box, "--mount"), network(box, count)]);
  mounts.sh(`for file in passwd group hosts; do mount --bind $file /etc/$file; done
    mount --bind -o ro '${PROJECT}' project; mount --bind -o ro '${process.execPath}' bin/node`);
  box.env.PATH = `${box.path("bin")}:${box.env.PATH}:/usr/sbin`;
  return hosts.map((host) => ({ ...host, wrapper: [...mounts.wrapper, ...host.wrapper] }));
}

/** Runs a command that must succeed, and returns what it printed. */
export async function output(box, words, env) {
  const { code, stdout, stderr } = await box.spawn(words, env).done;
  if (code !== 0) throw new Error(`${words.join(" ")} ended with ${code}:\n${stderr}`);
  return stdout.trim();
}

/** The administrator of the tracker that wrote `envFile`, on a host. Queries go through curl, which starts faster. */
export function administrator(box, { wrapper }, envFile) {
  const { url, token } = readEnvFile(envFile);
  const env = { HOWDAH_TRACKER: url, HOWDAH_TOKEN: token };
  const curl = [...wrapper, "curl", "-sSfk", "--noproxy", "*", "-H", `Authorization: Bearer ${token}`];
  const get = (path) => Promise.any(url.split(",").map((each) => output(box, [...curl, each + path])));
  const json = async (path) => JSON.parse(await get(`/api/v1${path}`));
  return {
    url,
    get,
    json,
    pool: async () => (await json("/pools"))[0],
    start: (...words) => box.spawn([...wrapper, "howdah", ...words.flat()], env),
    howdah: (...words) => output(box, [...wrapper, "howdah", ...words.flat()], env),
  };
}

export const workers = (counts) => ({ queued: 0, starting: 0, active: 0, leaving: 0, ...counts });

/** The input and the expected output of `wordCount`. */
export const TEXTS = Object.fromEntries([1, 2, 3, 4, 5, 6].map((n) => [`in/${n}.txt`, "ant\nbee\n".repeat(n)]));
export const COUNTS = ["21 ant", "21 bee"];

/**
 * The words of a word count whose maps note that they have started, and then wait until the test makes the file `go`.
 */
export function wordCount(box, folder) {
  const gate = `echo >> ${folder}/started; until test -e ${box.path("go")}; do sleep 0.1; done`;
  const programs = ["-mapper", `sh -c '${gate}; cat'`, "-reducer", "uniq -c", "-numReduceTasks", "2"];
  return ["streaming", "-input", box.path("in"), "-output", `${folder}/out`, ...programs];
}

export const startedIn = (box, folder) => (box.has(`${folder}/started`) ? box.read(`${folder}/started`).length : 0);

export function countsIn(box, folder) {
  const text = ["part-00000", "part-00001"].map((part) => box.read(`${folder}/out/${part}`)).join("");
  return text.match(/\d+ \w+/g).toSorted();
}
