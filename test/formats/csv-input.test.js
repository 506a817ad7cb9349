// CSV and TSV as people and programs save them. test/formats/cell-parser.test.js has the forms of single cells.

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readCsvColumnNames, readCsv as readSplit } from "../../src/formats/csv/reader.ts";
import { wholeFileSplit } from "../../src/formats/streams/split-stream.ts";
import { csv, tsv } from "../../src/sdk/formats.ts";
import { seeded } from "../support/arbitraries.js";
import { fileWith, readCsv, reader, rowsIn } from "../support/csv.js";
import { outcomeOf } from "../support/damage.js";
import { textsOf } from "../support/fuzz.js";
import { python, sandbox } from "../support/sandbox.js";

const CLEAN = 'user_id,note\n1,"é, ""quoted""\nand more"\n2,plain\n';
const ROWS = [
  { user_id: "1", note: 'é, "quoted"\nand more' },
  { user_id: "2", note: "plain" },
];
const divided = (delimiter) => CLEAN.replace(/(id|1|2),/g, `$1${delimiter}`);
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
const valuesIn = async (...reading) => (await rowsIn(...reading)).map((row) => Object.values(row));
/** Longer than the sample from which a file's dialect is detected. */
const LONG = "x".repeat(70_000);

describe("dialects", () => {
  test.for([
    ["a byte order mark", (text) => `\ufeff${text}`, "\n"],
    ["CRLF", (text) => text.replaceAll("\n", "\r\n"), "\r\n"],
    ["CR", (text) => text.replaceAll("\n", "\r"), "\r"],
    ["no last line break", (text) => text.trimEnd(), "\n"],
    ["UTF-16", utf16, "\n"],
    ["big-endian UTF-16", (text) => utf16(text).swap16(), "\n"],
  ])("a file with %s is read, and a cell keeps its own line break", async ([, save, lineBreak]) => {
    const rows = ROWS.map((row) => ({ ...row, note: row.note.replace("\n", lineBreak) }));
    expect(await rowsIn(save(CLEAN), csv())).toEqual(rows);
    expect(await rowsIn(save(divided("\t")), tsv())).toEqual(rows);
  });

  test.for([
    ["semicolons", divided(";"), 0],
    ["tabs", divided("\t"), 0],
    ["a space after each comma", divided(", "), 0],
    ["a space after each comma that no quote follows", divided(", ").replace(', "', ',"'), 0],
    ["Excel's line that names the delimiter", `sep=|\n${divided("|")}`, 1],
    ["empty rows", `\n${CLEAN.replace("\n2", "\n\n,\n2")},\n\n`, 4],
    ["blank lines at the end", `${CLEAN}\n\n`, 0],
    ["more blank lines at the start than a sample holds", "\n".repeat(LONG.length) + CLEAN, LONG.length],
    ["a title", `Visits in March\n${CLEAN}`, 1],
    ["a title and semicolons", `Visits\n${divided(";")}`, 1],
    ["a title that was padded, and a blank row", `Visits,\n,\n${CLEAN}`, 2],
    ["another case and spacing of the header", CLEAN.replace("user_id,note", " User  ID ,NOTE"), 0],
    ["an empty last column", CLEAN.replace(/(note|more"|plain)\n/g, "$1,\n"), 0],
    ["a repeated header", CLEAN.replace("\n2", "\nuser_id,note\n2"), 1],
    ["a repeated header with a byte order mark", `\ufeff${CLEAN.replace("\n2", "\n\ufeffuser_id,note\n2")}`, 1],
    ["every cell in quotes", '"user_id","note"\n"1","é, ""quoted""\nand more"\n"",""\n"2","plain"\n', 1],
  ])("CSV with %s reads as the clean file does, and skipped lines are counted", async ([, text, skippedLines]) => {
    expect(await readCsv(text, csv())).toMatchObject({ rows: ROWS, skippedLines });
    expect(await readCsv(text, csv({ columns: { note: "string", userId: "number" } }), 7)).toMatchObject({
      rows: ROWS.map((row) => ({ note: row.note, userId: Number(row.user_id) })),
      skippedLines,
    });
  });

  test("skipped lines are shown with their numbers", async () => {
    const { shown } = await readCsv("Visits in March\nid,n\n1,2\n\n3,4\nid,n\n\n", csv(), 4);
    expect(shown).toEqual(["1: a title", "4: an empty row", "6: a repeat of the header"]);
  });

  test("backslash escapes are read with their option, and without it the error names the option", async () => {
    const text = String.raw`id,note
1,"a 3\" nail"
2,"\"hi\", C:\\"
3,C:\temp
`;
    expect((await rowsIn(text, csv({ escape: "\\" }))).map(({ note }) => note)).toEqual([
      'a 3" nail',
      '"hi", C:\\',
      "C:\\temp",
    ]);
    expect((await rowsIn(text, csv())).slice(0, 2)).toEqual(matching(/^2: .*escape:/, /^3: .*escape:/));
  });

  test.for([
    ["two delimiters that fit", "a,b;c\n1,2;3\n", csv(), /could be divided by/, "delimiter"],
    ["a column that is missing", "a,b\n1,2\n", csv({ columns: { c: "string" } }), /no column c/, "header: false"],
    ["two columns for one name", "a,a\n1,2\n", csv({ columns: { a: "string" } }), /2 columns named/, "Rename"],
    ["a title or one column", "tags\nred|old\nblue|new\n", csv(), /header on line 1.*on line 2/, "skipRows: 1"],
    ["a title or values with commas", "Full name\nLee, Ann\nWu, Dan\n", csv(), /header on line 1/, "skipRows"],
    ["a title or decimal commas", "amount\n1,5\n2,5\n", csv(), /header on line 1/, "skipRows"],
    ["a title as wide as the header", "Sales, May\nname,n\nAnn,1\n", csv(), /header on line 1/, "skipRows: 1"],
    ["a table above a wider one", "a,b\n1,2\n\nx,y,z\n1,2,3\n", csv(), /header on line 1/, "skipRows: 3"],
    [
      "data above the header",
      "1,Al\nid,name\n2,Bo\n",
      csv({ columns: { id: "int32" } }),
      /line 1 could/,
      "skipRows",
    ],
    ["a header that is not UTF-8", Buffer.from("caf\xe9,b\n1,2\n", "latin1"), csv(), /Line 1 .* UTF-8/, "encoding"],
    ["UTF-16 with no mark", Buffer.from("a,b\n1,2\n", "utf16le"), csv(), /NUL/, "utf-16le"],
    ["an open quote in the header", 'a,"b\n1,2\n', csv(), /quotes do not match/, "quotes: false"],
    ["quotes that may be text", 'id\tname\n1\t"Ann"\n', tsv(), /quotes at line 2/, "quotes: false"],
    ["quotes around lines of one column", 'name\n"a\nb"\n', tsv(), /quotes at line 2/, "quotes: true"],
    ["backslashes or no quoting", 'id\tname\n1\t"a \\" b"\n', tsv(), /backslash escapes/, "escape"],
  ])("%s is refused, with the option that resolves it", async ([, text, format, cause, remedy]) => {
    await expect(readCsv(text, format)).rejects.toMatchObject({
      failure: { message: expect.stringMatching(cause), remedy: expect.stringContaining(remedy) },
    });
  });
});

describe("rows that could be lost", () => {
  test.for([
    ["values come again", ["red|old", "blue|old"]],
    ["the values are numbers", ["1;2", "3;4"]],
    ["the lists differ in length", ["red", "blue|old", "green|new", "a|b|c"]],
    ["a value is the column's name", ["red", "tags"]],
  ])("one column keeps its header and rows if %s", async ([, values]) => {
    expect(await rowsIn(`tags\n${values.join("\n")}\n`, csv())).toEqual(values.map((tags) => ({ tags })));
  });

  test("skipRows says which row is the header", async () => {
    const text = "tags\nred|old\nblue|new\n";
    expect(await rowsIn(text, csv({ skipRows: 0 }))).toEqual([{ tags: "red|old" }, { tags: "blue|new" }]);
    expect(await rowsIn(text, csv({ skipRows: 1 }))).toEqual([{ red: "blue", old: "new" }]);
  });

  test("an empty row is a row of nulls if every column may be null", async () => {
    expect(await valuesIn("a,b\n,\n\n1,x\n", csv({ columns: { a: "int32?", b: "string?" } }))).toEqual([
      [null, null],
      [1, "x"],
    ]);
    expect(await valuesIn("a\n\n1\n", csv({ columns: { a: "int32?" } }))).toEqual([[null], [1]]);
  });

  test("quotes mark an empty string, unless every cell has them", async () => {
    const format = csv({ columns: { a: "int32", b: "string?" } });
    expect((await valuesIn('"a","b"\n1,""\n2,\n', format)).flat()).toEqual([1, "", 2, null]);
    expect((await valuesIn('"a","b"\n"1",""\n', format)).flat()).toEqual([1, null]);
  });

  test("a bad record has the line of its file, whichever split it is in", async () => {
    const text = `a,b\n${'"x\ny",1\n'.repeat(20)}short\n1,2\n3,"open\n4,5\n`;
    for (const splitBytes of [0, 16, 50]) {
      expect((await rowsIn(text, csv(), splitBytes)).slice(20)).toEqual([
        expect.stringMatching(/^42: it has 1 cell/),
        { a: "1", b: "2" },
        expect.stringMatching(/^44: a quote in it is never closed/),
        { a: "4", b: "5" },
      ]);
    }
  });

  test("each line that a stray quote joins to a bad record is a bad record", async () => {
    expect(await rowsIn('a,b\n1,"open\n2,x\n3",y\n4,z\n', csv())).toEqual([
      ...matching(/^2: it has 3 cells/, /^3: a quote joins/, /^4: a quote joins/),
      { a: "4", b: "z" },
    ]);
  });

  test("only the record with the invalid bytes is bad, and not one with a real U+FFFD", async () => {
    const bytes = Buffer.concat([Buffer.from('a,b\n1,\ufffd\n2,"x\n'), Buffer.from('\xe9"\n3,y\n', "latin1")]);
    expect(await rowsIn(bytes, csv())).toEqual([
      { a: "1", b: "\ufffd" },
      expect.stringMatching(/^3: it is not UTF-8/),
      { a: "3", b: "y" },
    ]);
  });
});

describe("quotes in TSV", () => {
  test.for([
    ["that pair up across whole rows", ['"Open', "Plain", 'Disc 12"']],
    ["that never close", ['"Open', "Plain"]],
    ["before more text", ['"Hi" there', '"Whole"', '"a, b"']],
    ["in the middle of another cell", ['"Whole"', 'Disc 12"']],
    ["far into the file", ["a", "b", LONG, '"Whole"', LONG, '"Open']],
  ])("a file with quotes %s has no quoting", async ([, titles]) => {
    const text = `id\ttitle\tyear\n${titles.map((title) => `1\t${title}\t2\n`).join("")}`;
    for (const splitBytes of [0, 5])
      expect((await rowsIn(text, tsv(), splitBytes)).map(({ title }) => title)).toEqual(titles);
  });

  test.for([
    ["a comma", ["a, b"]],
    ["a tab", ["Whole", "a\tb"]],
    ["a line break", ["Whole", "a\nb"]],
    ["a quote", ["Whole", 'say "hi"']],
  ])("a spreadsheet's cell with %s loses its quotes", async ([, titles]) => {
    const lines = titles.map((title) => `1\t"${title.replaceAll('"', '""')}"\t2\n`);
    const text = `id\ttitle\tyear\n1\ta\t2\n1\tb\t2\n1\t${LONG}\t2\n${lines.join("")}`;
    for (const splitBytes of [0, 5])
      expect((await rowsIn(text, tsv(), splitBytes)).slice(3).map(({ title }) => title)).toEqual(titles);
  });

  test("a quoted header or the `quotes` option decides whether a file has quoting", async () => {
    expect(await valuesIn('"id"\t"name"\n1\t"Ann"\n', tsv())).toEqual([["1", "Ann"]]);
    expect(await valuesIn('id\tname\n1\t"Ann"\n', tsv({ quotes: true }))).toEqual([["1", "Ann"]]);
    expect(await valuesIn('id\tname\n1\t"Ann"\n', tsv({ quotes: false }))).toEqual([["1", '"Ann"']]);
  });
});

describe("a file's conventions", () => {
  /** LONG stands for four rows of null, which fill the sample. */
  const column = async (type, cells, delimiter, options) => {
    const lines = cells.map((cell) =>
      cell === LONG ? `${delimiter}${LONG.slice(0, 17_000)}\n`.repeat(4) : `${cell}${delimiter}x\n`,
    );
    const text = `v${delimiter}x\n${lines.join("")}`;
    const format = csv({ columns: { v: `${type}?` }, ...options });
    const rows = await rowsIn(text, format);
    expect(await rowsIn(text, format, 5)).toEqual(rows);
    return rows.filter(({ v }) => v !== null).map((row) => row.v ?? row);
  };

  test("a number with both marks settles the decimal mark, and one stray comma does not", async () => {
    expect(await column("number", ["1.200", "1.020,25"], "\t")).toEqual([1200, 1020.25]);
    expect(await column("number", ["1.125", '"1,5"'], ",")).toEqual([...matching(/^2: .*decimal: ","/), 1.5]);
    expect(await column("number", ["1,200", "1,020.25", "1.200"], ";")).toEqual([1200, 1020.25, 1.2]);
    expect(await column("number", ["1,234", "1.234"], ";", { decimal: "," })).toEqual([1.234, 1234]);
  });

  test("a later number with the other mark is bad", async () => {
    expect(await column("number", ["1.200", LONG, "20,25"], "\t")).toEqual([
      1.2,
      ...matching(/^7: .*decimal: ","/),
    ]);
  });

  test("if the first rows show no mark or both, only numbers with one reading are read", async () => {
    expect(await column("number", ["1,5", "1.5", "1.234,5", "1,234.5", "1 234", "1.234"], ";")).toEqual([
      1.5,
      1.5,
      1234.5,
      1234.5,
      1234,
      ...matching(/^7: .*decimal mark or a thousands separator.*decimal: ","/),
    ]);
    expect(await column("number", ["1.234"], ";")).toEqual(matching(/thousands separator/));
    expect(await column("number", ["1,234"], "\t")).toEqual(matching(/thousands separator/));
  });

  test("the first rows settle the order of day and month, for the whole file", async () => {
    expect(await column("date", ["01/02/2024", "13/02/2024", LONG, "02/13/2024"], ",")).toEqual([
      "2024-02-01",
      "2024-02-13",
      ...matching(/^8: .*order "dmy".*dateOrder/),
    ]);
    expect(await column("date", ["01/02/2024", "02/13/2024"], ",")).toEqual(["2024-01-02", "2024-02-13"]);
    expect(await column("date", ["01/02/2024"], ",")).toEqual(matching(/could be swapped.*dateOrder/));
    expect(await column("date", ["13/02/2024", "02/13/2024"], ",")).toEqual(matching(/dateOrder/, /dateOrder/));
  });
});

describe("names", () => {
  test("fields are in lower case unless they are camelCase, and have their other spelling as an alias", async () => {
    const text = "Full Name,userId,OrderID,ZIP,,__proto__\na,b,c,d,e,f\n";
    const [row] = await rowsIn(text, csv());
    expect({ ...row }).toEqual({ full_name: "a", userId: "b", orderid: "c", zip: "d", column_5: "e", proto: "f" });
    const aliases = ["Full Name", "userid", "OrderID", "ZIP", "__proto__"];
    expect(aliases.map((alias) => row[alias])).toEqual(["a", "b", "c", "d", "f"]);
    expect(await readCsvColumnNames(reader.opener, await fileWith(text), csv().options)).toEqual(Object.keys(row));
  });

  test("repeated names are numbered, and each can be read as it is written", async () => {
    const [row] = await rowsIn("Id,id,x,x,x_2\n1,2,3,4,5\n", csv());
    expect({ ...row }).toEqual({ id_2: "1", id: "2", x: "3", x_3: "4", x_2: "5" });
    expect(row.Id).toBe("1");
  });

  test("a column with one declared name is not also given to a similar name", async () => {
    expect(await rowsIn("id,x\n1,2\n", csv({ columns: { id: "int32", ID: "int32?" } }))).toEqual([
      { id: 1, ID: null },
    ]);
  });

  test("with an empty list of columns, each row is an empty object", async () => {
    const rows = [];
    const split = wholeFileSplit(await fileWith(CLEAN));
    await readSplit(reader.opener, reader.opener, split, {}, [], ({ records }) => rows.push(...records) >= 0);
    expect(rows).toEqual([{}, {}]);
  });
});

const splitSize = fc.integer({ min: 4, max: 60 });

test("what Python's csv module writes is read back, wherever it is split", async () => {
  const cell = textsOf(['"', ",", ";", "\t", "\n", "\r", "é", " ", "a"], 6);
  const file = fc.record({
    rows: fc.array(fc.tuple(cell, cell), { maxLength: 12 }),
    delimiter: fc.constantFrom(",", ";", "|"),
    quoting: fc.constantFrom(0, 1),
    splitBytes: splitSize,
  });
  const files = fc.sample(file, seeded(100));
  const script = `import csv, io, json, sys
def text(file):
    out = io.StringIO(newline="")
    rows = [["n", "a", "b"]] + [[n, *row] for n, row in enumerate(file["rows"])]
    csv.writer(out, delimiter=file["delimiter"], quoting=file["quoting"]).writerows(rows)
    return out.getvalue()
print(json.dumps([text(file) for file in json.load(sys.stdin)]))`;
  const texts = JSON.parse(python(script, { input: JSON.stringify(files), maxBuffer: Infinity }));
  const box = sandbox();
  for (const [index, { rows, splitBytes }] of files.entries())
    expect(await valuesIn(texts[index], csv(), splitBytes, box)).toEqual(rows.map((row, n) => [`${n}`, ...row]));
});

test("any text gives the same rows, bad records and skipped lines in splits as whole", async () => {
  const box = sandbox();
  const formats = fc.constantFrom(
    csv(),
    csv({ header: false }),
    csv({ escape: "\\" }),
    csv({ columns: { a: "string?" } }),
    tsv(),
    tsv({ header: false }),
  );
  const texts = fc
    .tuple(fc.constantFrom("", "a\n", "a,b\n", "\ufeffa\tb\n"), textsOf([...'"",,\t\n\n\r\\aé1 ', "a,b\n"], 50))
    .map((parts) => parts.join(""));
  const outcome = async (...reading) => {
    const { value, code } = await outcomeOf(readCsv(...reading, box));
    return code ?? { rows: value.rows, skippedLines: value.skippedLines };
  };
  const property = fc.asyncProperty(texts, formats, splitSize, async (text, format, splitBytes) => {
    expect(await outcome(text, format, splitBytes)).toEqual(await outcome(text, format, 0));
  });
  await fc.assert(property, seeded(300));
});
