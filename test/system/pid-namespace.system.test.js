import { expect, test } from "vitest";
import { HOWDAH, IN_OUT, sandbox } from "../support/sandbox.js";

test("a job runs in a pid namespace that shows the machine's /proc", async () => {
  const box = sandbox({ "in/a": "b\na\n" });
  const job = [...HOWDAH, "streaming", ...IN_OUT, "-mapper", "cat", "-D", "mapreduce.map.memory.mb=500"];
  // The machine's /proc has no process with the pids that the job then gets.
  const script = 'echo $(($(cat /proc/sys/kernel/pid_max) - 200)) > /proc/sys/kernel/ns_last_pid; "$@" & wait $!';
  const { code, stderr } = await box.spawn(["unshare", "--pid", "--fork", "sh", "-c", script, "-", ...job]).done;
  expect(code, stderr).toBe(0);
  expect(box.read("out/part-00000")).toBe("a\t\nb\t\n");
});
