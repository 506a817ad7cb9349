import { readFileSync } from "node:fs";
import { XMLParser, XMLValidator } from "fast-xml-parser";
import { badOption, messageOf, systemCode, unsupported } from "../model/errors.ts";

export interface ConfProperty {
  name: string;
  value: string;
  /** Later files cannot change it, although -D can. */
  final: boolean;
}

/** An element is `{ tag: children }`, with its attributes under ":@". Text is `{ "#text": text }`. */
type XmlNode = Record<string, unknown>;

const FORM = "<configuration><property><name>…</name><value>…</value></property></configuration>";

export function readConfFile(path: string): ConfProperty[] {
  const refuse = (problem: string) =>
    badOption(`The configuration file ${path} ${problem}`, `Its form is ${FORM}.`);
  const xml = decode(readBytes(path), refuse).trimStart();
  const validity = XMLValidator.validate(xml);
  if (validity !== true) throw refuse(`is not well-formed XML, at line ${validity.err.line}: ${validity.err.msg}`);

  const parser = new XMLParser({
    preserveOrder: true,
    ignoreAttributes: false,
    attributeNamePrefix: "",
    parseTagValue: false,
    trimValues: false, // A separator may be a space or a tab.
    htmlEntities: true, // Which is what turns on &#9; and the like.
  });
  let document: XmlNode[];
  try {
    // Read as XML 1.0, a separator such as &#1; would be dropped without a word.
    document = parser.parse(xml.replace(/^(<\?xml\s[^>]*>)?/, '<?xml version="1.1"?>')) as XmlNode[];
  } catch (error) {
    throw refuse(`cannot be read: ${messageOf(error)}`);
  }
  if (childrenNamed(document, "configuration").length === 0) throw refuse("has no <configuration>.");
  return propertiesIn(document, path, refuse);
}

function propertiesIn(nodes: XmlNode[], path: string, refuse: (problem: string) => Error): ConfProperty[] {
  return nodes.flatMap((node) => {
    if (Object.keys(node).some((tag) => /(^|:)include$/.test(tag))) {
      throw unsupported(`the XInclude in ${path}`, "Give each file with a -conf of its own.");
    }
    if ("configuration" in node) return propertiesIn(node.configuration as XmlNode[], path, refuse);
    if (!("property" in node)) return [];
    const attributes = (node[":@"] ?? {}) as Record<string, string | undefined>;
    const field = (tag: string) => {
      const texts = childrenNamed(node.property as XmlNode[], tag)[0]?.map((child) => child["#text"]);
      return texts?.filter((text) => typeof text === "string").join("") ?? attributes[tag];
    };
    const name = field("name")?.trim();
    if (!name) throw refuse("has a <property> with no <name>.");
    return { name, value: field("value") ?? "", final: field("final")?.trim() === "true" };
  });
}

function childrenNamed(nodes: XmlNode[], tag: string): XmlNode[][] {
  return nodes.filter((node) => tag in node).map((node) => node[tag] as XmlNode[]);
}

function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    if (systemCode(error) !== "ENOENT" && systemCode(error) !== "EISDIR") throw error;
    throw badOption(`The configuration file ${path} does not exist.`, "Give -conf the path of an XML file.");
  }
}

/** Editors often save in another encoding than the one that the file declares, so the bytes are asked first. */
function decode(bytes: Buffer, refuse: (problem: string) => Error): string {
  const start = bytes.toString("latin1", 0, 200);
  const declared = /^<\?xml[^>]*encoding=["']([\w-]+)/.exec(start)?.[1];
  const wide =
    start.startsWith("\xff\xfe") || bytes[1] === 0
      ? "utf-16le"
      : start.startsWith("\xfe\xff") || bytes[0] === 0
        ? "utf-16be"
        : null;
  for (const encoding of wide ? [wide] : ["utf-8", declared ?? "utf-8"]) {
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      // On to the next encoding.
    }
  }
  throw refuse(`is not valid ${wide ?? declared ?? "UTF-8"} text. Save it as UTF-8.`);
}
