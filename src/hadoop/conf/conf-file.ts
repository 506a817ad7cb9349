import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { XMLParser, XMLValidator } from "fast-xml-parser";
import { decodeText, markedEncodingOf } from "../../util/encoding.ts";
import { badOption, messageOf, systemCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { readSmallFile } from "../../system/small-file.ts";
import { excerpt, formatCount } from "../../util/text.ts";

export interface ConfProperty {
  name: string;
  value: string;
  /** Later files cannot change it, although -D can. */
  final: boolean;
}

/** An element is `{ tag: children }`, with its attributes under ":@". Text is `{ "#text": text }`. */
type XmlNode = Record<string, unknown>;

interface Source {
  path: string;
  /** The files that led to this one. */
  includers: string[];
  /** Shared by them all. */
  budget: { includes: number };
}

const FORM = "<configuration><property><name>…</name><value>…</value></property></configuration>";
const MAX_FILE_BYTES = 16 * MiB;
const MAX_INCLUDES = 1000;

const refuse = (path: string, problem: string, remedy = `Its form is ${FORM}.`) =>
  badOption(`The configuration file ${path} ${problem}`, remedy);

export function readConfFile(path: string): ConfProperty[] {
  const document = parse(path);
  if (childrenNamed(document, "configuration").length === 0) throw refuse(path, "has no <configuration>.");
  return propertiesIn(document, { path, includers: [], budget: { includes: MAX_INCLUDES } });
}

function parse(path: string): XmlNode[] {
  const body = withoutDeclaration(decode(readBytes(path), path).trimStart());
  const validity = XMLValidator.validate(body);
  if (validity !== true)
    throw refuse(path, `is not well-formed XML, at line ${validity.err.line}: ${validity.err.msg}`);

  const parser = new XMLParser({
    preserveOrder: true,
    ignoreAttributes: false,
    attributeNamePrefix: "",
    removeNSPrefix: true,
    parseTagValue: false,
    trimValues: false, // A separator may be a space or a tab.
    htmlEntities: true, // Which is what turns on &#9; and the like.
  });
  try {
    // Read as XML 1.0, a separator such as &#1; would be dropped without a word.
    return parser.parse(`<?xml version="1.1"?>${body}`) as XmlNode[];
  } catch (error) {
    throw refuse(path, `cannot be read: ${messageOf(error)}`);
  }
}

/** A licence is often pasted above the declaration, which is not needed once the text is decoded. */
function withoutDeclaration(xml: string): string {
  const comment = /<!--[^]*?-->\s*/y;
  let start = 0;
  while (comment.test(xml)) start = comment.lastIndex;
  return xml.slice(0, start) + xml.slice(start).replace(/^<\?xml\s[^>]*>/, "");
}

function propertiesIn(nodes: XmlNode[], source: Source): ConfProperty[] {
  return nodes.flatMap((node) => {
    const attributes = (node[":@"] ?? {}) as Record<string, string | undefined>;
    const [tag = ""] = Object.keys(node);
    const children = node[tag] as XmlNode[];
    if (tag === "include") return included(attributes.href ?? "", children, source);
    // Hadoop finds a property at any depth.
    if (tag !== "property") return /^[#?]/.test(tag) ? [] : propertiesIn(children, source);
    const field = (name: string) => {
      const found = childrenNamed(children, name);
      if (found.length > 1 && (name === "name" || name === "value"))
        throw refuse(source.path, `has a <property> with more than one <${name}>.`, "Give each a <property>.");
      const texts = found[0]?.map((child) => child["#text"]);
      return texts?.filter((text) => typeof text === "string").join("") ?? attributes[name];
    };
    const [name, value] = [field("name")?.trim(), field("value") ?? ""];
    if (!name && value.trim()) throw refuse(source.path, "has a <property> with no <name>.");
    const own = name ? [{ name, value, final: field("final")?.trim() === "true" }] : [];
    return [...own, ...propertiesIn(children, source)];
  });
}

function included(href: string, children: XmlNode[], source: Source): ConfProperty[] {
  const { path, includers, budget } = source;
  const local = href.replace(/^file:(\/\/)?(?=\/)/i, "");
  if (local === "" || /^[a-z]+:\/\//i.test(local))
    throw refuse(path, `includes ${excerpt(href)}, which is no local file.`, "Copy it here, and give its path.");
  const target = resolve(dirname(path), local);
  if ([path, ...includers].includes(target) || budget.includes-- === 0)
    throw refuse(
      path,
      `includes ${target} in a circle, or is one of over ${formatCount(MAX_INCLUDES)} includes.`,
      "Remove one.",
    );
  if (existsSync(target))
    return propertiesIn(parse(target), { path: target, includers: [path, ...includers], budget });
  const [fallback] = childrenNamed(children, "fallback");
  if (fallback) return propertiesIn(fallback, source);
  throw refuse(path, `includes ${target}, which does not exist.`, "Correct the href, or add an <xi:fallback/>.");
}

function childrenNamed(nodes: XmlNode[], tag: string): XmlNode[][] {
  return nodes.filter((node) => tag in node).map((node) => node[tag] as XmlNode[]);
}

function readBytes(path: string): Buffer {
  try {
    const bytes = readSmallFile(path, MAX_FILE_BYTES);
    if (bytes) return bytes;
  } catch (error) {
    if (systemCode(error) !== "ENOENT" && systemCode(error) !== "EISDIR") throw error;
    throw refuse(path, "does not exist.", "Give -conf the path of an XML file.");
  }
  throw refuse(path, "is over the limit of 16 MiB.", "Check that it is the right file, or divide it.");
}

/** As XML has it: the byte order mark, or else the declaration, or else UTF-8. */
function decode(bytes: Buffer, path: string): string {
  const declared = /^<\?xml[^>]*encoding=["']([\w-]+)/.exec(bytes.toString("latin1", 0, 200))?.[1];
  const encoding = markedEncodingOf(bytes) ?? declared ?? "UTF-8";
  try {
    return decodeText(bytes, encoding);
  } catch {
    throw refuse(path, `is not valid ${encoding} text.`, "Save it as UTF-8, and declare no other encoding in it.");
  }
}
