import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { readProcFile } from "./listing.ts";

/** The memory that some processes hold together. Mapped files are left out, since the system can reclaim those. */
export function measureMemoryBytes(pids: number[], limitBytes: number): number {
  if (pids.length === 0) return 0;
  if (!existsSync("/proc/self/status")) return measureRssWithPs(pids);
  const sum = (file: string, fields: RegExp) =>
    pids
      .flatMap((pid) => [...readProcFile(String(pid), file).matchAll(fields)])
      .reduce((bytes, [, kilobytes]) => bytes + 1024 * Number(kilobytes), 0);
  const resident = sum("status", /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm);
  // RSS counts a shared page once for each process that has it. PSS is exact but slow, so it is read only when the RSS
  // of several processes is over the limit.
  if (resident <= limitBytes || pids.length === 1) return resident;
  return sum("smaps_rollup", /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm) || resident;
}

function measureRssWithPs(pids: number[]): number {
  try {
    const table = execFileSync("ps", ["-o", "rss=", "-p", pids.join(",")], { encoding: "utf8" });
    return table.split("\n").reduce((bytes, kilobytes) => bytes + 1024 * Number(kilobytes), 0);
  } catch {
    return 0; // All the processes have ended.
  }
}
