import { execFile } from "node:child_process";
import { systemCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { lastWordsIn } from "../last-words.ts";

const TIMEOUT_MS = 60_000;

/** Sbatch passes its environment on, and a job must never have the tracker's rights. */
const TRACKERS_OWN = /^(AWS_|PG[A-Z]|HOWDAH_|HADOOP_TOKEN|KUBECONFIG$|KRB5CCNAME$)/;
/** These would change what a command does, or describe an allocation that the tracker itself runs in. */
const MISLEADING = /^(SQUEUE_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX|CLUSTERS)$|SLURM_(?!CONF)|CUDA_VISIBLE_DEVICES$)/;

/** Returns what it printed. */
export function runSlurm(
  program: "sbatch" | "squeue" | "scancel",
  words: string[],
  { input = "", variables = {} } = {},
): Promise<string> {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !TRACKERS_OWN.test(name) && !MISLEADING.test(name),
  );
  const env = { ...Object.fromEntries(inherited), ...variables };
  return new Promise((resolve, reject) => {
    const options = { env, timeout: TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: 64 * MiB } as const;
    const child = execFile(program, words, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (systemCode(error) === "ENOENT") reject(new Error(`${program} is not on the tracker's PATH.`));
      else if (error.killed) reject(new Error(`${program} did not answer in ${TIMEOUT_MS / 1000} s.`));
      else reject(new Error(lastWordsIn(stderr) || `${program} failed (${error.signal ?? error.code}).`));
    });
    // It may refuse its options before it reads anything.
    child.stdin?.on("error", () => {}).end(input);
  });
}
