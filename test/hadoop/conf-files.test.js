// The small files that people write or copy: Hadoop's configuration and tokens, .netrc, env files, lists and settings.

import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { readLineItems } from "../../src/client/specs/array-items.ts";
import { findAuthorizationHeader } from "../../src/client/netrc.ts";
import { readConfFile } from "../../src/hadoop/conf/conf-file.ts";
import { HadoopProperties } from "../../src/hadoop/conf/properties.ts";
import { findDelegationToken } from "../../src/hadoop/conf/delegation-tokens.ts";
import { toBuffer, vInt, withVIntLength } from "../../src/records/byte-strings.ts";
import { readEnvFile } from "../../src/system/env-file.ts";
import { parseSettings } from "../../src/server/config/parse.ts";
import { DEFAULT_SETTINGS_FILE } from "../../src/server/config/schema.ts";
import { seeded } from "../support/arbitraries.js";
import { damages } from "../support/damage.js";
import { textsOf, verdictOf } from "../support/fuzz.js";
import { sandbox } from "../support/sandbox.js";

afterEach(() => vi.unstubAllEnvs());

/** Returns a function that gives `read`'s verdict on a file with some content. */
function reading(read) {
  const box = sandbox();
  return (content) => {
    box.write({ file: content });
    return verdictOf(() => read(box.path("file")));
  };
}

function loginIn(path) {
  vi.stubEnv("NETRC", path);
  const header = findAuthorizationHeader(new URL("https://files.test/"));
  return header && Buffer.from(header.slice("Basic ".length), "base64").toString();
}

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const savings = fc.constantFrom(
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\ufeff${text}`),
  utf16,
  (text) => utf16(text).swap16(),
);

test("a configuration file gives back its properties, and a damaged one gives properties or is refused", () => {
  const read = reading(readConfFile);
  const properties = fc.array(
    fc.record({
      name: textsOf(["a", ".", "é", "__proto__"], 3, 1),
      value: textsOf([..." \t\n<>&\"'0é\x01", "&amp;", "<!--", "🐘"], 6),
      final: fc.boolean(),
    }),
    { maxLength: 3 },
  );
  const spellings = fc.constantFrom(
    (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\x01", "&#1;"),
    (text) => text.replace(/[^]/gu, (character) => `&#${character.codePointAt(0)};`),
    (text) => `<!-- a note --><![CDATA[${text}]]>`,
  );
  const starts = fc.constantFrom("", '<?xml version="1.0"?>', '<!-- a --> <!-- b -->\n<?xml version="1.0"?>\n');
  const property = fc.property(
    properties,
    spellings,
    starts,
    savings,
    damages,
    (all, spell, start, save, damage) => {
      const elements = all.map(
        ({ name, value, final }) =>
          `<property><name> ${name} </name><value>${spell(value)}</value><final>${final}</final></property>\n`,
      );
      const bytes = save(`${start}<configuration>${elements.join("")}</configuration>`);
      expect(read(bytes)).toEqual({ value: all });
      const { value, code } = read(damage(bytes));
      expect(value ? value.length <= all.length : code === "BAD_OPTION").toBe(true);
    },
  );
  fc.assert(property, seeded(150));
});

describe("references between properties", () => {
  function propertiesOf(values) {
    const properties = new HadoopProperties(() => {});
    for (const [name, value] of Object.entries(values)) properties.set(name, value);
    return properties;
  }

  test("are filled in as by substitution, and a circle is refused", () => {
    const value = textsOf(["x", "${a}", "${b}", "${c}", "${none}", "$", "${ }"], 3);
    const property = fc.property(fc.record({ a: value, b: value, c: value }), (values) => {
      const fill = (name, path) =>
        path.includes(name)
          ? "<circle>"
          : values[name].replace(/\$\{([abc])\}/g, (all, inner) =>
              inner === name ? all : fill(inner, [...path, name]),
            );
      const wanted = fill("a", []);
      expect(verdictOf(() => propertiesOf(values).getString("a") ?? "")).toMatchObject(
        wanted.includes("<circle>") ? { code: "BAD_OPTION" } : { value: wanted },
      );
    });
    fc.assert(property, seeded(200));
  });

  test("cannot multiply into all time or memory", () => {
    const levels = Array.from({ length: 19 }, (_, level) => [`p${level + 1}`, `\${p${level}}`.repeat(10)]);
    expect(propertiesOf({ ...Object.fromEntries(levels), p0: "", top: "<${p19}>" }).getString("top")).toBe("<>");
    expect(() => propertiesOf({ a: "x".repeat(1e6), b: "${a}".repeat(1000) }).getString("b")).toThrow(
      "limit of 1 MiB",
    );
  });

  test("a fraction is never made of a letter alone", () => {
    const properties = propertiesOf({ float: "0.5f", letter: "f" });
    expect([properties.getFraction("float"), verdictOf(() => properties.getFraction("letter")).code]).toEqual([
      0.5,
      "BAD_OPTION",
    ]);
  });
});

test("a token file of either format gives its token, and one that is cut short gives none", () => {
  const read = reading((path) => findDelegationToken(["wanted"], path));
  const varint = (value) => String.fromCharCode(...(value < 128 ? [value] : [128 + (value % 128), value >> 7]));
  const field = (number, bytes) => varint(8 * number + 2) + varint(bytes.length) + bytes;
  const formats = fc.constantFrom(
    (tokens) =>
      `HDTS\0${vInt(tokens.length)}${tokens.map((all) => ["alias", ...all].map(withVIntLength).join("")).join("")}`,
    (tokens) => {
      const messages = tokens.map((all) => all.map((bytes, at) => field(at + 1, bytes)).join(""));
      const whole = messages.map((message) => field(1, field(1, "alias") + field(2, message))).join("");
      return `HDTS\x01${varint(whole.length)}${whole}`;
    },
  );
  const secret = fc
    .tuple(fc.constantFrom(..."\0a\x8f\xff"), fc.nat(300))
    .map(([byte, count]) => byte.repeat(count));
  const property = fc.property(secret, secret, formats, fc.nat(), damages, (id, password, format, cut, damage) => {
    const tokens = ["other:8020", "ha-hdfs:wanted"].map((to) => [id, password, "HDFS_DELEGATION_TOKEN", to]);
    const bytes = toBuffer(format(tokens));
    expect(read(bytes)).toEqual({ value: toBuffer(tokens[1].map(withVIntLength).join("")).toString("base64url") });
    expect(read(bytes.subarray(0, cut % bytes.length)).code).toBe("BAD_OPTION");
    expect([undefined, "BAD_OPTION"]).toContain(read(damage(bytes)).code);
  });
  fc.assert(property, seeded(100));
});

test(".netrc gives a host its own login, and never another's", () => {
  const read = reading(loginIn);
  const word = textsOf(["a", " ", '"', "\\", "#", "é", "machine", "default"], 3, 1);
  const entry = fc.record({
    start: fc.constantFrom("machine files.test", "machine FILES.test", "machine other.test", "default"),
    login: word,
    password: word,
    gap: fc.constantFrom(" ", "\t", "\n", "\r\n  ", "\n # machine files.test\n"),
    end: fc.constantFrom("\n", "\r\n", "\nmacdef init\nmachine files.test login macro\n\n"),
  });
  const quoted = (text) => (/^#|[ "]/.test(text) ? `"${text.replace(/["\\]/g, "\\$&")}"` : text);
  const property = fc.property(
    fc.array(entry, { maxLength: 4 }),
    fc.constantFrom("", "\ufeff"),
    (entries, mark) => {
      const text = entries.map(
        ({ start, login, password, gap, end }) =>
          [start, `login ${quoted(login)}`, `password ${quoted(password)}`].join(gap) + end,
      );
      const own = entries.find(({ start }) => /files/i.test(start));
      expect(read(mark + text.join(""))).toEqual({ value: own && `${own.login}:${own.password}` });
    },
  );
  fc.assert(property, seeded(150));
});

test("an env file gives the last value of each variable, however it was pasted", () => {
  const read = reading(readEnvFile);
  const line = fc.record({
    start: fc.constantFrom("", "  ", "export ", "\n\n", "# ", "OLD_"),
    name: fc.constantFrom("HOWDAH_TRACKER", "HOWDAH_TOKEN"),
    quote: fc.constantFrom("", "'", '"'),
    value: textsOf([..."a.:/=_-"], 5, 1),
    end: fc.constantFrom("\n", "\r\n", " \n", " # a note\n"),
  });
  const lists = fc.array(line, { minLength: 1, maxLength: 6 });
  const property = fc.property(lists, fc.constantFrom("", "\ufeff"), (lines, mark) => {
    const text = lines.map(
      ({ start, name, quote, value, end }) => `${start}${name}=${quote}${value}${quote}${end}`,
    );
    const [url, token] = ["HOWDAH_TRACKER", "HOWDAH_TOKEN"].map(
      (wanted) => lines.findLast(({ start, name }) => name === wanted && !/[#_]/.test(start))?.value,
    );
    expect(read(mark + text.join(""))).toMatchObject(
      url && token ? { value: { url, token } } : { code: "BAD_OPTION" },
    );
  });
  fc.assert(property, seeded(150));
});

test("a list gives its lines in any encoding, and never an item that cannot be an argument", () => {
  const read = reading((path) => readLineItems(path, "/"));
  const lines = fc.array(textsOf(["a", " ", "é", "🐘", "-"], 4), { maxLength: 5 });
  const property = fc.property(
    lines,
    fc.constantFrom("\n", "\r\n", "\r"),
    savings,
    damages,
    (all, end, save, damage) => {
      const bytes = save(all.join(end));
      expect(read(bytes)).toEqual({ value: all.filter((line) => line.trim()) });
      const { value, code } = read(damage(bytes));
      expect(value ? !/[\0\ufffd\r\n]/.test(value.join("")) : code === "INPUT_ENCODING").toBe(true);
    },
  );
  fc.assert(property, seeded(100));
});

test("a settings file with a slip in it is taken, or is refused with its line", () => {
  const lines = DEFAULT_SETTINGS_FILE.split("\n").filter((line) => !/^\s*(#|$)/.test(line));
  const value = textsOf([..."[]{}:,*&!|-'\" \n\t1a", "~", ".inf", "1e99", "9T", "!!binary ", "__proto__", "<<"], 4);
  const property = fc.property(
    fc.nat(lines.length - 1),
    value,
    fc.constantFrom(/(?<=:).*|$/, /\w+|$/),
    (at, slip, part) => {
      const text = lines.with(at, lines[at].replace(part, ` ${slip}`)).join("\n");
      const { code, message } = verdictOf(() => parseSettings(text, "f"));
      expect(code ? `${code} ${message}` : "taken").toMatch(/^(taken|BAD_CONFIG f, line \d+: )/);
    },
  );
  fc.assert(property, seeded(100));
});

test.for([
  ["a configuration file", readConfFile, "16 MiB"],
  ["a list", (path) => readLineItems(path, "/"), "16 MiB"],
  ["a token file", (path) => findDelegationToken(["a"], path), "1 MiB"],
  [".netrc", loginIn, "1 MiB"],
  ["an env file", readEnvFile, "64 KiB"],
])("%s that has no size and no end is read only as far as its limit", ([, read, limit]) => {
  expect(verdictOf(() => read("/dev/zero"))).toEqual({
    code: "BAD_OPTION",
    message: expect.stringContaining(`limit of ${limit}`),
  });
});

test("a file may be mostly blank lines", () => {
  expect(reading(loginIn)(`${"\n".repeat(1e6)}machine files.test login a password b`)).toEqual({ value: "a:b" });
});
