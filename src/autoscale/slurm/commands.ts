import { execFile } from "node:child_process";
import { systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { summarizeLogTail } from "../log-tail.ts";

const TIMEOUT_MS = 60_000;

/**
 * Variables that may hold the tracker's secrets. They are withheld, because sbatch passes its environment to the job.
 */
const TRACKER_SECRET_VARIABLES = /^(AWS_|PG[A-Z]|HOWDAH_|HADOOP_TOKEN|KUBECONFIG$|KRB5CCNAME$)/;
/**
 * Variables that are withheld because they would change what a command does, or describe the tracker's own allocation.
 */
const INTERFERING_VARIABLES =
  /^(SQUEUE_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX|CLUSTERS)$|SLURM_(?!CONF)|CUDA_VISIBLE_DEVICES$)/;

/** Runs one of Slurm's commands, and returns its stdout. */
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
    // The command may refuse its options and exit without reading stdin. Its exit status reports that.
    child.stdin?.on("error", () => {});
    child.stdin?.end(input);
  });
}
