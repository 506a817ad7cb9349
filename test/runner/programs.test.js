// The files and environment that a streaming program gets, and the mistakes in a program that Howdah tolerates.

import { statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { stillAlive } from "../support/processes.js";
import { countersIn, defines, executable, HOWDAH, IN_OUT, python, sandbox } from "../support/sandbox.js";

const INPUT = { "in/data.txt": "b\na\n" };
const UPPER = "A\t\nB\t\n";
const crlf = (text) => text.replaceAll("\n", "\r\n");
const SHELL = "#!/bin/sh\nif true; then\n  tr a-z A-Z\nfi\n";
const PYTHON = "#!/usr/bin/env python3\nimport sys\nprint(sys.stdin.read().upper(), end='')\n";

describe.for([
  ["a shell script with no exec bit", "up", SHELL],
  ["a shell script with CRLF", "up", executable(crlf(SHELL))],
  ["a shell script with a byte order mark", "up", `\ufeff${SHELL}`],
  ["a shell script with CRLF and no #! line", "up", crlf(SHELL.slice(10))],
  ["Python with CRLF and a byte order mark", "up.py", executable(`\ufeff${crlf(PYTHON)}`)],
  ["awk with CRLF", "up.awk", crlf("#!/usr/bin/awk -f\n{\n  print toupper($0)\n}\n")],
])("%s", ([, name, content]) => {
  test.for(["shipped", "in a shipped folder", "by its absolute path"])(
    "just runs, %s, and is not changed",
    async (how) => {
      const path = `мои скрипты/${name}`;
      const box = sandbox({ ...INPUT, [path]: content }, "作業 (new) [1]");
      const before = statSync(box.path(path));
      const args = {
        shipped: ["-file", path, "-mapper", name],
        "in a shipped folder": ["-files", "мои скрипты", "-mapper", `'${path}'`],
        "by its absolute path": ["-mapper", `'${box.path(path)}'`],
      };
      expect(await box.job(args[how])).toBe(UPPER);
      expect(statSync(box.path(path))).toMatchObject({ mode: before.mode, ctimeMs: before.ctimeMs });
    },
  );
});

test.for(["sh up", "sh -e up", "sh -c './helper.py | cat'", "sh -c '. ./lib.sh'"])(
  "`%s` runs scripts with CRLF too",
  async (mapper) => {
    const box = sandbox({
      ...INPUT,
      up: crlf(SHELL.slice(10)),
      "lib.sh": crlf(SHELL.slice(10)),
      "helper.py": crlf(PYTHON),
    });
    expect(await box.job("-files", "up,lib.sh,helper.py", "-mapper", mapper)).toBe(UPPER);
  },
);

test("shipped data keeps its CRLF, and no task can change the user's copy", async () => {
  const box = sandbox({ ...INPUT, "table.csv": "a,b\r\n", "lib/x": "x" });
  symlinkSync("../table.csv", box.path("lib/link"));
  symlinkSync("..", box.path("lib/up"));
  const mapper =
    "sh -c 'wc -c < table.csv; for f in table.csv lib/x lib/link; do chmod +w $f; echo spoilt > $f; done'";
  expect(await box.job("-files", "table.csv,lib", "-mapper", mapper)).toMatch(/^ *5\t\n$/);
  expect([box.read("table.csv"), box.read("lib/x")]).toEqual(["a,b\r\n", "x"]);
});

test("a script imports the modules that were shipped beside it", async () => {
  const box = sandbox({ ...INPUT, "a/main.py": "import helper", "b/helper.py": PYTHON });
  expect(await box.job("-files", "a/main.py,b/helper.py", "-mapper", "python3 main.py")).toBe(UPPER);
});

test("an archive's read-only folders, and a task's own, are cleared away", async () => {
  const box = sandbox({ ...INPUT, "env/bin/up": SHELL });
  python(
    "import os, tarfile\nos.chmod('env/bin', 0o555)\nwith tarfile.open('e.tar', 'w') as t: t.add('env', '.')",
    { cwd: box.dir },
  );
  expect(
    await box.job(
      "-archives",
      "e.tar#e",
      "-mapper",
      "e/bin/up",
      "-reducer",
      "sh -c 'mkdir -p a/b; chmod 0 a; cat'",
    ),
  ).toBe(UPPER);
  expect(box.leftovers()).toEqual([]);
});

test("/dev/stdin, /dev/stdout and /dev/stderr can be opened, however late", async () => {
  const box = sandbox(INPUT);
  const mapper = "sh -c 'sleep 0.2; cat /dev/stdin > /dev/stdout; echo reporter:counter:g,n,1 > /dev/stderr'";
  const { stderr } = await box.streaming(IN_OUT, "-mapper", mapper);
  expect([box.read("out/part-00000"), countersIn(stderr).g]).toEqual(["a\t\nb\t\n", { n: "1" }]);
});

test("what a program's child prints after the program has exited is not lost", async () => {
  const box = sandbox(INPUT);
  const { stderr } = await box.streaming(IN_OUT, "-mapper", "sh -c '(sleep 4; echo late) & cat'");
  expect(box.read("out/part-00000")).toBe("a\t\nb\t\nlate\t\n");
  expect(stderr).toContain("a process that it started holds its stdout open");
});

test("a daemon that a task leaves behind holds nothing up, steals no input, and ends with the job", async () => {
  const daemon = `import os, sys, time
print(sys.stdin.read(), end="", flush=True)
if os.fork() == 0:
    os.setsid()
    open(sys.argv[1], "a").write(f"{os.getpid()}\\n")
    os.close(1)
    while True: os.read(0, 100) or time.sleep(0.001)`;
  const box = sandbox({ "in/a": "a\n", "in/b": "b\n", "in/c": "c\n", "daemon.py": daemon });
  expect(
    await box.job("-files", "daemon.py", "-mapper", `python3 daemon.py ${box.path("pids")}`, "--slots", "1"),
  ).toBe("a\t\nb\t\nc\t\n");
  const pids = box.read("pids").trim().split("\n").map(Number);
  expect(pids).toHaveLength(3);
  if (process.platform === "linux") expect(stillAlive(pids)).toEqual([]);
});

test("the environment has each property under its old and new name, and none of the user's secrets", async () => {
  const box = sandbox(INPUT);
  const properties = {
    "mapred.job.name": "nightly",
    "mapreduce.job.maps": 1,
    "mapred.child.env": "A=1,B=$HOME/b,C=lost",
  };
  const args = [...IN_OUT, "-mapper", "env", "-reducer", "NONE", "-cmdenv", "C=two words", ...defines(properties)];
  await box.spawn([...HOWDAH, "streaming", ...args], {
    AWS_SECRET_ACCESS_KEY: "secret",
    HOME: "/home/ada",
    TZ: "Asia/Tokyo",
  }).done;
  const variables = Object.fromEntries(
    box
      .read("out/part-00000")
      .split("\t\n")
      .map((line) => line.split(/=(.*)/)),
  );

  const both = (old, current, value) => ({ [old]: value, [`mapreduce_${current}`]: value });
  expect(variables).toMatchObject({
    ...both("mapred_job_name", "job_name", "nightly"),
    ...both("map_input_file", "map_input_file", `file:${box.path("in/data.txt")}`),
    ...both("map_input_start", "map_input_start", "0"),
    ...both("map_input_length", "map_input_length", "4"),
    ...both("mapred_job_id", "job_id", expect.stringMatching(/^job_\d+_0001$/)),
    ...both("mapred_tip_id", "task_id", expect.stringMatching(/^task_\d+_0001_m_000000$/)),
    ...both("mapred_task_id", "task_attempt_id", expect.stringMatching(/^attempt_\d+_0001_m_000000_0$/)),
    ...both("mapred_task_partition", "task_partition", "0"),
    ...both("mapred_task_is_map", "task_ismap", "true"),
    ...both("mapred_map_tasks", "job_maps", "1"),
    ...both("mapred_reduce_tasks", "job_reduces", "0"),
    ...both("mapred_work_output_dir", "task_output_dir", expect.stringContaining(box.path("out/_temporary/"))),
    A: "1",
    B: "/home/ada/b",
    C: "two words",
    TZ: "Asia/Tokyo",
  });
  expect(variables).not.toHaveProperty("AWS_SECRET_ACCESS_KEY");
});

test("counters are exact in 64 bits, in any alphabet, however their lines are cut", async () => {
  const script = String.raw`exec >&2
    echo reporter:counter:Größe,байты,9007199254740993
    printf 'reporter:counter:Größe,ба'; sleep 0.1; printf 'йты,2\r\n'
    yes reporter:counter:g,many,1 | head -n 50000
    printf reporter:counter:g,last,-4`;
  const box = sandbox({ ...INPUT, "m.sh": script });
  const { stderr } = await box.streaming(IN_OUT, "-files", "m.sh", "-mapper", "sh m.sh");
  expect(countersIn(stderr)).toMatchObject({
    Größe: { байты: "9007199254740995" },
    g: { many: "50000", last: "-4" },
  });
});

test("stderr is shown only with -verbose", async () => {
  const args = [...IN_OUT, "--overwrite", "-mapper", "sh -c 'echo chatter >&2'"];
  const box = sandbox(INPUT);
  expect((await box.streaming(args)).stderr).not.toContain("chatter");
  expect((await box.streaming(args, "-verbose")).stderr).toContain("\nchatter\n");
});

test("as many tasks run at once as there are slots", async () => {
  const box = sandbox({ "in/a": "a\n", "in/b": "b\n", "in/c": "c\n", "here/.keep": "" });
  const mapper = `sh -c 'cd ${box.path("here")}; touch $$; until test $(ls | wc -l) = 3; do sleep 0.02; done; cat'`;
  expect(await box.job("-mapper", mapper, "--slots", "3")).toBe("a\t\nb\t\nc\t\n");
});
