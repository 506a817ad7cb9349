// The commands that mrjob's Hadoop runner gives, in its order, and what it reads from their answers.

import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { hadoopHome, messagesIn, onTerminal } from "../support/hadoop-home.js";
import { countersIn, defines, python, sandbox } from "../support/sandbox.js";

const T = "hdfs:///user/alice/tmp/mrjob/job.alice.20260301.120000.000001";
const SETUP = 'export PYTHONPATH="$PWD/mrjob.zip:$PYTHONPATH"\n';
const SHIPPED = ["mrjob.zip", "job.py", "stop.txt", "setup-wrapper.sh", "manifest-setup.sh"];
const SORT_VALUES = [
  ...defines({ "mapreduce.partition.keypartitioner.options": "-k1,1", "stream.num.map.output.key.fields": 2 }),
  ["-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"],
];

test.for(["locally", "on a cluster"])("mrjob's commands run %s, under a terminal", async (place) => {
  const box = sandbox({
    "a.txt": "the bat and the ball and a bat\n",
    "b.txt": "an apple a bat an axe\n",
    "bad.txt": "boom\n",
    "stop.txt": "the\n",
    "job.py": readFileSync(new URL("./mrjob/job.py", import.meta.url)),
    "setup-wrapper.sh": `${SETUP}"$@"\n`,
    "good-manifest.txt": `${T}/files/a.txt\n${T}/files/b.txt\n`,
    "bad-manifest.txt": `${T}/files/bad.txt\n`,
  });
  const cluster = place === "locally" ? null : await startCluster({ box });
  const home = await hadoopHome(box, { name: "home", options: cluster ? ["--tracker", "tracker/admin.env"] : [] });
  const hadoop = `${home.dir}/bin/hadoop`;
  box.write({
    "manifest-setup.sh": `${SETUP}uri=$(cut -f 2)\n${hadoop} fs -copyToLocal $uri ./input-1.txt >&2\n"$@" ./input-1.txt $uri\n`,
  });
  python(
    `import io, tarfile, zipfile
with zipfile.ZipFile("mrjob.zip", "w") as z: z.writestr("words.py", "split = str.split")
with tarfile.open("more.tar.gz", "w:gz") as t:
    entry = tarfile.TarInfo("stop.txt"); entry.size = 3; t.addfile(entry, io.BytesIO(b"and"))`,
    { cwd: box.dir },
  );
  const fs = (...words) => home.run(hadoop, "fs", words);
  const quiet = { code: 0, stdout: "", stderr: "" };

  const jars = readdirSync(home.dir, { recursive: true }).filter((path) =>
    /\/hadoop[^/]*streaming[^/]*\.jar$/.test(path),
  );
  expect(jars.map((path) => `${home.dir}/${path}`)).toEqual([home.jar]);
  expect(await fs("-ls", "hdfs:///logs/*.gz")).toEqual({
    code: 1,
    stdout: "",
    stderr: "ls: `hdfs:///logs/*.gz': No such file or directory\n",
  });
  expect(await home.output(hadoop, "version")).toMatch(/^Hadoop 3\.4\.2\n.*Howdah/);
  expect(await fs("-mkdir", "-p", `${T}/files/wd`)).toEqual(quiet);
  expect(await fs("-put", "job.py", `${T}/files/wd/job.py`)).toEqual(quiet);
  expect(await fs("-put", ...SHIPPED.filter((name) => name !== "job.py"), "more.tar.gz", `${T}/files/wd`)).toEqual(
    quiet,
  );
  expect(await fs("-mkdir", "-p", `${T}/files/`)).toEqual(quiet);
  expect(
    await fs("-put", "a.txt", "b.txt", "bad.txt", "good-manifest.txt", "bad-manifest.txt", `${T}/files/`),
  ).toEqual(quiet);

  async function step(...words) {
    const uploads = [
      "-files",
      SHIPPED.map((name) => `${T}/files/wd/${name}#${name}`).join(","),
      "-archives",
      `${T}/files/wd/more.tar.gz#more`,
    ];
    const { code, stdout } = await home.start(onTerminal([hadoop, "jar", home.jar, uploads, words.flat(2)]), {
      TERM: "xterm",
    }).done;
    expect(stdout.replaceAll("\r\n", "\n")).not.toMatch(/(?![\t\n])\p{Cc}/u);
    return { code, messages: messagesIn(stdout) };
  }
  const call = (wrapper, number, role) => [
    `-${role}`,
    `/bin/sh -ex ${wrapper}.sh python3 job.py --step-num=${number} --${role}`,
  ];
  const firstStep = (manifest, output, ...more) =>
    step(
      more,
      [
        "-inputformat",
        "org.apache.hadoop.mapred.lib.NLineInputFormat",
        "-input",
        `${T}/files/${manifest}`,
        "-output",
        output,
      ],
      [
        call("manifest-setup", 0, "mapper"),
        call("setup-wrapper", 0, "combiner"),
        call("setup-wrapper", 0, "reducer"),
      ],
    );

  const first = await firstStep("good-manifest.txt", `${T}/step-output/0000`, ...SORT_VALUES);
  const id = /^Running job: job_(\d+_\d{4})$/m.exec(first.messages.join("\n"))?.[1];
  expect(first.messages.slice(1).filter((message) => !message.startsWith(" map"))).toEqual([
    `Submitted application application_${id}`,
    ...(cluster ? [expect.stringContaining(`The url to track the job: ${cluster.url}`)] : []),
    `Running job: job_${id}`,
    `Job job_${id} completed successfully`,
    expect.stringMatching(/^Counters: \d+\n\t/),
    `Output directory: ${T}/step-output/0000`,
  ]);
  expect([first.code, first.messages.at(-4)]).toEqual([0, " map 100% reduce 100%"]);
  expect(countersIn(first.messages.at(-2))).toMatchObject({
    Files: { "a.txt": "1", "b.txt": "1" },
    "Map-Reduce Framework": { "Combine input records": "10", "Combine output records": "8" },
  });

  const second = await step(
    [
      ...SORT_VALUES,
      defines({ "mapreduce.job.reduces": 2 }),
      ["-input", `${T}/step-output/0000`, "-output", `${T}/output`],
    ],
    [call("setup-wrapper", 1, "mapper"), call("setup-wrapper", 1, "reducer")],
  );
  expect(second.code).toBe(0);
  const listed = (await fs("-ls", "-R", `${T}/output`)).stdout
    .trimEnd()
    .split("\n")
    .map((line) => line.split(/ \d\d:\d\d /)[1]);
  expect(listed).toEqual(["_SUCCESS", "part-00000", "part-00001"].map((name) => `${T}/output/${name}`));
  expect((await fs("-cat", listed[1], listed[2])).stdout.trimEnd().split("\n").toSorted()).toEqual([
    '"a"\t[[1, "apple"], [1, "axe"], [2, "a"], [2, "an"]]',
    '"b"\t[[1, "ball"], [3, "bat"]]',
  ]);
  expect((await fs("-du", `${T}/files/?.txt`)).stdout).toBe(`31  31  ${T}/files/a.txt\n22  22  ${T}/files/b.txt\n`);

  const failed = await firstStep("bad-manifest.txt", `${T}/never`, defines({ "mapreduce.map.maxattempts": 2 }));
  const causes = failed.messages.filter((message) =>
    /^Task Id : attempt_\d+_\d{4}_m_000000_\d, Status : FAILED\n/.test(message),
  );
  expect(causes).toEqual(
    [0, 1].map(() =>
      expect.stringMatching(/exited with code 1[^]*about to fail\nTraceback[^]*ValueError: a word went/),
    ),
  );
  expect([failed.code, ...failed.messages.slice(-4)]).toEqual([
    1,
    expect.stringMatching(/^Job job_\S+ failed with state FAILED due to: .*bad-manifest.txt/),
    expect.stringMatching(/^Counters: /),
    "Job not successful!",
    "Streaming Command Failed!",
  ]);

  expect(await fs("-rm", "-R", "-f", "-skipTrash", T)).toEqual({ ...quiet, stdout: `Deleted ${T}\n` });
  expect(box.list("home/data/user/alice/tmp/mrjob")).toEqual([]);
  expect(await home.output("mapred", "job", "-list", "all")).toMatch(/^Total jobs:3\n/);
});
