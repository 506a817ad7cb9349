import { execFile } from "node:child_process";
import { systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { summarizeLogTail } from "../log-tail.ts";

const TIMEOUT_MS = 60_000;

/** Sbatch passes its environment on, and a job must never have the tracker's rights. */
const TRACKER_SECRET_VARIABLES = /^(AWS_|PG[A-Z]|HOWDAH_|HADOOP_TOKEN|KUBECONFIG$|KRB5CCNAME$)/;
/** These would change what a command does, or describe an allocation that the tracker itself runs in. */
const INTERFERING_VARIABLES =
  /^(SQUEUE_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX|CLUSTERS)$|SLURM_(?!CONF)|CUDA_VISIBLE_DEVICES$)/;

/** Returns what it printed. */
export function runSlurmCommand(
  program: "sbatch" | "squeue" | "scancel",
  args: string[],
  { input = "", variables = {} } = {},
): Promise<string> {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !TRACKER_SECRET_VARIABLES.test(name) && !INTERFERING_VARIABLES.test(name),
  );
  const env = { ...Object.fromEntries(inherited), ...variables };
  return new Promise((resolve, reject) => {
    const options = { env, timeout: TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: 64 * MiB } as const;
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (systemErrorCode(error) === "ENOENT") reject(new Error(`${program} is not on the tracker's PATH.`));
      else if (error.killed) reject(new Error(`${program} did not answer in ${TIMEOUT_MS / 1000} s.`));
      else reject(new Error(summarizeLogTail(stderr) || `${program} failed (${error.signal ?? error.code}).`));
    });
    // It may refuse its options before it reads anything.
    child.stdin?.on("error", () => {}).end(input);
  });
}
