import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.js";
import { isFull, smallDisk } from "../support/small-disk.js";

test("with any number of files left on the output's disk, a job replaces all of the earlier output or none", async () => {
  const box = sandbox();
  const disk = await smallDisk(box, "small", "size=1m,nr_inodes=100");
  const run = (text) =>
    disk.howdah(
      "exec",
      "--output",
      "small/out",
      "--overwrite",
      "--",
      "sh",
      "-c",
      `echo ${text} > $HOWDAH_OUTPUT_DIR/part-0`,
    ).done;
  const state = () => [disk.files(), disk.sh("cat small/out/part-0")];
  const holding = (text) => [
    ["out", "out/.howdah-record.crc", "out/.howdah-record.crc/record", "out/_SUCCESS", "out/part-0"],
    `${text}\n`,
  ];
  expect((await run("old")).code).toBe(0);
  const places = [];
  for (let inodes = 1 + disk.files().length; ; inodes++) {
    disk.resize(`nr_inodes=${inodes}`);
    const { code, stderr } = await run("new");
    expect(state(), stderr).toEqual(holding(code === 0 ? "new" : "old"));
    if (code === 0) break;
    // A failed write of the command itself is for the command to report.
    expect(stderr).toEqual(
      stderr.includes("[PROGRAM_FAILED]") ? expect.stringContaining("No space left") : isFull("small/out"),
    );
    places.push(/to write (\S+)\. /.exec(stderr)?.[1].split("/").at(-1));
  }
  expect(places).toEqual(expect.arrayContaining(["_temporary", "gathering", "names.json"]));
});

test("a disk that fills between the last task and the commit gets no _SUCCESS, and keeps nothing of the job", async () => {
  const box = sandbox();
  const disk = await smallDisk(box, "small", "size=1m");
  const run = (then) =>
    disk.howdah("exec", "--output", "small/out", "--", "sh", "-c", `echo a > $HOWDAH_OUTPUT_DIR/part-0; ${then}`)
      .done;
  expect(await run("head -c 2M /dev/zero > small/filler; true")).toMatchObject({
    code: 1,
    stderr: isFull("small/out"),
  });
  expect(disk.files()).toEqual(["filler"]);
  disk.sh("rm small/filler");
  expect([(await run("true")).code, disk.files()]).toEqual([
    0,
    ["out", "out/.howdah-record.crc", "out/.howdah-record.crc/record", "out/_SUCCESS", "out/part-0"],
  ]);
});
