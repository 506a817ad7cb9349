import { execFileSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PROJECT, python, sandbox } from "../support/sandbox.js";

const PROGRAM = `
import * as howdah from "howdah";
const { jobs } = howdah.connect();
const { id } = await jobs.submit(await howdah.commandJob({ command: ["echo", "hello"] }), { key: "greeting" });
// @ts-expect-error: the types know the priorities.
await jobs.setPriority(id, "URGENT");
console.log(Object.keys(howdah).join());
console.log((await jobs.wait(id)).state);
for await (const { bytes } of jobs.logs(id)) process.stdout.write(bytes);
`;

const installed = sandbox({}, "prefix", afterAll);
beforeAll(() => {
  const npm = (...args) =>
    execFileSync("npm", [...args, "--silent"], { cwd: installed.dir, encoding: "utf8" }).trim();
  npm("install", "--global", "--prefer-offline", "--prefix", installed.dir, `./${npm("pack", PROJECT)}`);
}, 240_000);

test("the packed tarball installs outside the checkout, and runs jobs locally, on a cluster and from code", async () => {
  const box = sandbox({
    "in/a.zst": readFileSync(join(PROJECT, "test/fixtures/seq-300.zst")),
    "site.xml":
      "<configuration><property><name>mapred.textoutputformat.separator</name><value>!</value></property></configuration>",
  });
  python(
    "import zipfile\nwith zipfile.ZipFile('lib.zip', 'w') as z: z.writestr('sum.awk', '{ n += $1 } END { print n }')",
    { cwd: box.dir },
  );
  const howdah = (...args) => box.spawn([installed.path("bin/howdah"), ...args]).done;

  // This one job loads each part that is loaded on demand.
  const args = [
    "-input",
    "in",
    "-output",
    "out",
    "-conf",
    "site.xml",
    "-archives",
    "lib.zip",
    "-mapper",
    "cat",
    "-reducer",
    "awk -f lib.zip/sum.awk",
  ];
  expect(await howdah("streaming", ...args)).toMatchObject({ code: 0 });
  expect(box.read("out/part-00000")).toBe("45150!\n");
  expect((await howdah("--version")).stdout).toBe(
    `${JSON.parse(readFileSync(join(PROJECT, "package.json"), "utf8")).version}\n`,
  );
  expect(installed.read("lib/node_modules/howdah/dist/THIRD-PARTY-LICENSES.txt")).toMatch(/^yauzl \S+ \(MIT\)$/m);

  const up = box.spawn([
    installed.path("bin/howdah"),
    "up",
    "--dir",
    "cluster",
    "--listen",
    "127.0.0.1:0",
    "--tls",
  ]);
  await expect.poll(() => up.stderr).toContain("Howdah is up at https://127.0.0.1:");
  expect(await howdah("login", "cluster/admin.env")).toMatchObject({ code: 0 });
  installed.write({
    "lib/program.mts": PROGRAM,
    "lib/program.mjs": PROGRAM.replace(/^.*@ts-expect-error.*\n.*\n/m, ""),
  });
  expect(await box.spawn([process.execPath, installed.path("lib/program.mjs")]).done).toEqual({
    code: 0,
    stdout:
      "Decimal,HowdahError,commandJob,connect,csv,defineJob,definePipeline,from,jsonLines,lines,parameter,parquet,runJob,streamingJob,testJob,tsv,typescriptJob,wholeFiles\nSUCCEEDED\nhello\n",
    stderr: "",
  });
  const types = ["--typeRoots", join(PROJECT, "node_modules/@types"), "--types", "node"];
  const tsc = [
    process.execPath,
    join(PROJECT, "node_modules/typescript/bin/tsc"),
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
  ];
  expect(await box.spawn([...tsc, ...types, installed.path("lib/program.mts")]).done).toMatchObject({
    code: 0,
    stdout: "",
  });
  up.child.kill("SIGINT");
  expect((await up.done).code).toBe(0);
});

test("the bundled example shows its result", async () => {
  const box = sandbox();
  const { code, stdout } = await box.spawn([process.execPath, join(PROJECT, "scripts/example.js")]).done;
  const words = box.spawn([
    "sh",
    "-c",
    `cat "${PROJECT}"/examples/wordcount/input/* | tr -cs A-Za-z '\\n' | grep -cix the`,
  ]);
  expect([code, box.leftovers()]).toEqual([0, []]);
  expect(stdout).toMatch(new RegExp(`^ +${(await words.done).stdout.trim()} +the$`, "m"));
});

/** What each example prints, as other tools work it out. */
const WORDS = "cat wordcount/input/* | tr -cs A-Za-z '\\n' | tr A-Z a-z";
const HITS = "gzip -dc logs/*/*/*/*.gz";
const EXPECTED = {
  "Word count": `${WORDS} | sort | uniq -c | awk '{ print $2 "\\t" $1 }'`,
  "The top 20 URLs": `${HITS} | grep -v '"status":[45]' | cut -d'"' -f14 | sort | uniq -c | sort -k1,1nr -k2 | head -n 20 | awk '{ print $2 "\\t" $1 }'`,
  Sessions: `echo user,start,minutes,hits; ${HITS} | awk -F'"' '{ print $8, $4 }' | sort | awk '
    function end() { if (hits) print user "," start "," last - first "," hits; hits = 0 }
    { split($2, t, "[-T:]"); now = (t[3] * 24 + t[4]) * 60 + t[5] }
    $1 != user || now - last > 45 { end(); user = $1; first = now; start = substr($2, 1, 19) ".000Z" }
    { last = now; hits++ } END { end() }'`,
  "A join of two CSV files": `printf '%s\\n' id,name,orders,total 'c1,"Teak & Ivory, Ltd",1,240' 'c2,River Ferries,2,19.75' 'c3,Hill Tea,0,0'`,
  "An inverted index": `echo $(${WORDS} | sort -u | grep -cvxFf inverted-index/stop-words.txt) words; printf 'road\\telephant.txt harvest.txt\\n'`,
  "Python with an archive": `printf 'long\\t%s\\nshort\\t%s\\n' $(${WORDS} | grep -c .....) $(${WORDS} | grep -vc .....)`,
  "A command array": `for file in wordcount/input/*; do wc -w $file; done; printf '%s\\n' _SUCCESS elephant.txt.gz harvest.txt.gz`,
};
const examples = readFileSync(join(PROJECT, "examples/README.md"), "utf8").matchAll(
  /^## (.*)[^]*?```sh\n([^]*?)```/gm,
);

test.for([...examples].map((match) => match.slice(1)))(
  "the example %j runs from the package",
  async ([title, script]) => {
    const box = sandbox();
    cpSync(installed.path("lib/node_modules/howdah/examples"), box.dir, { recursive: true });
    const { code, stdout, stderr } = await box.spawn(["sh", "-ec", script], {
      PATH: `${installed.path("bin")}:${process.env.PATH}`,
    }).done;
    expect(code, stderr).toBe(0);
    expect(stdout).toBe((await box.spawn(["sh", "-c", EXPECTED[title]]).done).stdout);
  },
);
