// Builds sbatch's options and the batch script for one worker.

import { MiB } from "../../model/limits.ts";
import { packageFilePath } from "../../system/package-files.ts";
import { shellQuote } from "../../util/text.ts";
import { workerNameOf, workerStartArgs, type SlurmPoolSettings } from "../provider.ts";

/** Quotes a path for the shell, except for its `$VARIABLES`. A variable that is not set fails the script. */
function quoteKeepingVariables(path: string): string {
  // The pattern captures `NAME` or `{NAME}` after a `$`, so the pieces at odd indexes are variables.
  const pieces = path.split(/\$([A-Za-z_]\w*|\{[A-Za-z_]\w*\})/);
  return pieces
    .map((piece, index) => (index % 2 ? `"\${${piece.replace(/[{}]/g, "")}:?}"` : shellQuote(piece)))
    .join("");
}

/** Builds sbatch's options. Howdah's required options follow the user's, because sbatch takes the last of a repeat. */
export function buildSbatchArgs(jobName: string, logs: string, settings: SlurmPoolSettings): string[] {
  const { account, partition, qos, cpus, memory, gpus, timeLimit } = settings;
  const chosen = {
    account,
    partition,
    qos,
    "cpus-per-task": cpus,
    mem: memory && `${Math.ceil(memory / MiB)}M`,
    gres: gpus > 0 ? `gpu:${gpus}` : undefined,
    time: timeLimit && Math.ceil(timeLimit / 60_000),
  };
  const log = `${logs.replaceAll("%", "%%")}/%j.log`;
  return [
    ...Object.entries(chosen).flatMap(([name, value]) => (value === undefined ? [] : `--${name}=${value}`)),
    ...settings.sbatch,
    ..."--parsable --nodes=1 --ntasks=1 --no-requeue --export=ALL".split(" "),
    `--job-name=${jobName}`,
    `--output=${log}`,
    `--error=${log}`,
  ];
}

export function buildWorkerScript(pool: string, settings: SlurmPoolSettings): string {
  const { setup, scratch, command = [process.execPath, packageFilePath("bin/howdah.js")] } = settings;
  const disk = scratch === undefined ? '"${SLURM_TMPDIR:-${TMPDIR:-/tmp}}"' : quoteKeepingVariables(scratch);
  const start = [...command, "worker", "start", ...workerStartArgs(settings)].map(shellQuote).join(" ");
  return `#!/bin/bash
trap 'echo "A set-up command ended with status $?." >&2; exit 1' ERR
${setup.join("\n")}
trap - ERR
set +eu

disk=${disk}
mkdir -p -- "$disk" && folder=$(mktemp -d -- "$disk/howdah-$SLURM_JOB_ID.XXXXXX") || exit 1
trap 'chmod -R u+rwX -- "$folder"; rm -rf -- "$folder"' EXIT

size=(--slots "$SLURM_CPUS_ON_NODE")
megabytes=\${SLURM_MEM_PER_NODE:-$((\${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
((megabytes > 0)) && size+=(--memory "\${megabytes}M")
size+=(--gpus "\${SLURM_GPUS_ON_NODE:-${settings.gpus}}")

${start} --name "${workerNameOf(pool, "$SLURM_JOB_ID")}" --dir "$folder" "\${size[@]}" &
worker=$!
trap 'kill "$worker" 2>/dev/null' TERM INT HUP
# A signal ends the wait, and the folder must outlast the worker.
while wait "$worker"; status=$?; kill -0 "$worker" 2>/dev/null; do :; done
exit "$status"
`;
}
