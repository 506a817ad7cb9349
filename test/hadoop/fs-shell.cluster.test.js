// The ways in which the file shell could lose data. fs-shell.services.test.js compares the rest with Hadoop's own.

import { mkdirSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { hadoopHome } from "../support/hadoop-home.js";
import { sandbox, sh } from "../support/sandbox.js";

async function shell(files) {
  const box = sandbox();
  const home = await hadoopHome(box, { name: "home" });
  box.write(files);
  return { box, home, fs: (...words) => home.run("hadoop", "fs", ...words) };
}

test("a move keeps a source of which some could not be copied", async () => {
  const { box, fs } = await shell({ "source/plain": "1" });
  writeFileSync(Buffer.concat([Buffer.from(box.path("source/caf")), Buffer.of(0xe9)]), "2");
  expect([(await fs("-moveFromLocal", "source", "/moved")).code, box.list("source").length]).toEqual([1, 2]);
});

test("no spelling of a path leads out of the mapped folder", async () => {
  const { box, fs } = await shell({ "beside/file": "" });
  for (const path of ["/{..,z}/{..,z}/beside", "/\\.\\./\\.\\./beside", "/../../beside"])
    expect((await fs("-rm", "-r", path)).code, path).toBe(1);
  expect(box.has("beside/file")).toBe(true);
});

test("a trash interval that is no number deletes nothing, and a reader that leaves stops no removal", async () => {
  const { box, home, fs } = await shell(
    Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`home/data/many/${index}`, ""])),
  );
  expect((await fs("-D", "fs.trash.interval=1d", "-rm", "/many/0")).stderr).toContain(
    "must be a number of minutes",
  );
  expect(box.list("home/data/many")).toHaveLength(200);
  await home.sh("hadoop fs -rm '/many/*' | head -1");
  expect(box.list("home/data/many")).toEqual([]);
});

test("part of a copy is never read, and a link's file is replaced only by a whole one", async () => {
  const { box, home, fs } = await shell({ "home/data/folder/real": "old\n" });
  symlinkSync("folder/real", box.path("home/data/link"));
  const putting = home.start(["sh", "-c", "mkfifo pipe; exec hadoop fs -put -f - /link <> pipe"]);
  await expect.poll(() => box.list("home/data/folder").length).toBe(2);
  box.write({ pipe: "part" });
  await expect.poll(() => box.read(`home/data/folder/${box.list("home/data/folder")[0]}`)).toBe("part");
  putting.child.kill("SIGKILL");
  expect((await fs("-cat", "/folder/*", "/link")).stdout).toBe("old\nold\n");
  await home.sh("echo new | hadoop fs -put -f - /link; hadoop fs -getmerge /folder merged");
  expect(box.read("merged")).toBe("new\n");
});

test("a home that was moved takes its data along, and a missing root is not made", async () => {
  const { box } = await shell({ "home/data/file": "kept" });
  renameSync(box.path("home"), box.path("moved"));
  mkdirSync(box.path("home"));
  const home = await hadoopHome(box, { name: "moved" });
  expect(await home.output("hadoop", "fs", "-cat", "/file")).toBe("kept");
  renameSync(box.path("moved/data"), box.path("unmounted"));
  expect([(await home.run("hadoop", "fs", "-mkdir", "-p", "/new")).code, box.has("moved/data")]).toEqual([
    1,
    false,
  ]);
});

test("a copy that fails leaves no new folder, and no marker in one that was there", async () => {
  const { box, home, fs } = await shell({ "out/_SUCCESS": "", "out/part-0": "0", "home/data/old/out/notes": "" });
  symlinkSync("gone", box.path("out/part-1"));
  expect(await fs("-put", "out", "/new")).toMatchObject({ code: 1, stderr: expect.stringContaining("out/part-1") });
  expect((await fs("-put", "out", "/old")).stderr).toContain("`out/_SUCCESS': Was not copied");
  expect(await home.output("ls", "-A", "home/data/old/out")).toBe("notes\npart-0\n");
  expect(box.list("home/data").filter((name) => /new|howdah/.test(name))).toEqual([]);
});

test("an output's files are moved all together or not at all", async () => {
  const files = ["out/_SUCCESS", "out/part-0", "out/part-1", "taken/part-1"];
  const { box, fs } = await shell(Object.fromEntries(files.map((name) => [`home/data/${name}`, name])));
  const listings = () => [box.list("home/data/out"), box.list("home/data/taken")];
  const before = listings();
  expect([(await fs("-mv", "/out/*", "/taken")).code, listings()]).toEqual([1, before]);
  expect([(await fs("-moveFromLocal", "home/data/out/*", "/taken")).code, listings()]).toEqual([1, before]);
});

test("the trash is private, and -safely asks before many files are deleted", async () => {
  const files = Array.from({ length: 101 }, (_, index) => [`home/data/many/${index}`, ""]);
  const { box, home, fs } = await shell(Object.fromEntries([...files, ["home/data/one", ""]]));
  await fs("-Dfs.trash.interval=1", "-rm", "/one");
  expect(statSync(box.path("home/data/user/alice/.Trash")).mode & 0o777).toBe(0o700);

  expect((await fs("-rm", "-r", "-safely", "/many")).stderr).toContain("Proceed deleting 101 files?");
  expect(box.list("home/data/many")).toHaveLength(101);
  expect(await home.sh("echo y | hadoop fs -rm -r -safely /many")).toBe("Deleted /many\n");
});

test("an output's record is never shown or joined, and goes wherever its files go", async () => {
  const { box, home } = await shell({ "home/data/hadoops/part-0": "0\n", "home/data/hadoops/.part-0.crc": "crc" });
  const write = (output) =>
    box.howdah(
      "exec",
      "--output",
      `home/data/${output}`,
      "--overwrite",
      sh('echo 1 > "$HOWDAH_OUTPUT_DIR/result"'),
    );
  await write("out");
  const reading = `hadoop fs -ls -C /out /hadoops; hadoop fs -cat '/out/*'; hadoop fs -getmerge /out /hadoops /dev/stdout`;
  expect(await home.sh(reading)).toBe("/out/_SUCCESS\n/out/result\n/hadoops/part-0\n1\n1\n0\n");

  await home.sh(
    `hadoop fs -cp /out /copy; hadoop fs -mkdir /moved; hadoop fs -mv '/out/*' /moved; hadoop fs -rmdir /out`,
  );
  for (const output of ["copy", "moved"]) expect(await write(output)).toMatchObject({ code: 0 });
  await home.sh(`hadoop fs -rm '/copy/*'; hadoop fs -rm /moved/result /moved/_SUCCESS; hadoop fs -rmdir /moved`);
  expect([await home.output("ls", "-A", "home/data/copy"), box.has("home/data/moved")]).toEqual(["", false]);
});
