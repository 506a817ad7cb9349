// Reads Hadoop's XML configuration files, including the files that they include with XInclude.

import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { XMLParser, XMLValidator } from "fast-xml-parser";
import { chooseEncoding, decodeText } from "../../util/encoding.ts";
import { badOptionError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { readSmallFile } from "../../system/small-file.ts";
import { quoteExcerpt, formatCount } from "../../util/text.ts";

export interface ConfProperty {
  name: string;
  value: string;
  /** A final property cannot be changed by a later file, although -D can change it. */
  final: boolean;
}

/** An element is `{ tag: children }`, with its attributes under ":@". Text is `{ "#text": text }`. */
type XmlNode = Record<string, unknown>;

interface IncludeContext {
  path: string;
  /** The files that led to this one. */
  includers: string[];
  /** The number of includes that are still allowed. All the files of one read share this object. */
  budget: { includes: number };
}

const EXPECTED_STRUCTURE = "<configuration><property><name>…</name><value>…</value></property></configuration>";
const MAX_FILE_BYTES = 16 * MiB;
const MAX_INCLUDES = 1000;

const confFileError = (path: string, problem: string, remedy = `Its form is ${EXPECTED_STRUCTURE}.`) =>
  badOptionError(`The configuration file ${path} ${problem}`, remedy);

export function readConfFile(path: string): ConfProperty[] {
  const document = parseXmlFile(path);
  if (childrenNamed(document, "configuration").length === 0) throw confFileError(path, "has no <configuration>.");
  return collectProperties(document, { path, includers: [], budget: { includes: MAX_INCLUDES } });
}

function parseXmlFile(path: string): XmlNode[] {
  const body = withoutDeclaration(decodeXml(readBytes(path), path).trimStart());
  const validity = XMLValidator.validate(body);
  if (validity !== true)
    throw confFileError(path, `is not well-formed XML, at line ${validity.err.line}: ${validity.err.msg}`);

  const parser = new XMLParser({
    preserveOrder: true,
    ignoreAttributes: false,
    attributeNamePrefix: "",
    removeNSPrefix: true,
    parseTagValue: false,
    trimValues: false, // A separator may be a space or a tab.
    htmlEntities: true, // This option also enables character references such as &#9;.
  });
  try {
    // Read as XML 1.0, a separator such as &#1; would be dropped silently.
    return parser.parse(`<?xml version="1.1"?>${body}`) as XmlNode[];
  } catch (error) {
    throw confFileError(path, `cannot be read: ${errorMessage(error)}`);
  }
}

/** Removes the `<?xml …?>` declaration. A licence comment is often pasted above it, which a validator would reject. */
function withoutDeclaration(xml: string): string {
  const comment = /<!--[^]*?-->\s*/y;
  let start = 0;
  while (comment.test(xml)) start = comment.lastIndex;
  return xml.slice(0, start) + xml.slice(start).replace(/^<\?xml\s[^>]*>/, "");
}

function collectProperties(nodes: XmlNode[], context: IncludeContext): ConfProperty[] {
  return nodes.flatMap((node) => {
    const attributes = (node[":@"] ?? {}) as Record<string, string | undefined>;
    const [tag = ""] = Object.keys(node);
    const children = node[tag] as XmlNode[];
    if (tag === "include") return readIncludedProperties(attributes.href ?? "", children, context);
    // Hadoop finds a property at any depth.
    if (tag !== "property") return /^[#?]/.test(tag) ? [] : collectProperties(children, context);
    const field = (name: string) => {
      const found = childrenNamed(children, name);
      if (found.length > 1 && (name === "name" || name === "value"))
        throw confFileError(
          context.path,
          `has a <property> with more than one <${name}>.`,
          "Give each a <property>.",
        );
      const texts = found[0]?.map((child) => child["#text"]);
      return texts?.filter((text) => typeof text === "string").join("") ?? attributes[name];
    };
    const name = field("name")?.trim();
    const value = field("value") ?? "";
    if (!name && value.trim()) throw confFileError(context.path, "has a <property> with no <name>.");
    const own = name ? [{ name, value, final: field("final")?.trim() === "true" }] : [];
    return [...own, ...collectProperties(children, context)];
  });
}

function readIncludedProperties(href: string, children: XmlNode[], context: IncludeContext): ConfProperty[] {
  const { path, includers, budget } = context;
  const local = href.replace(/^file:(\/\/)?(?=\/)/i, "");
  if (local === "" || /^[a-z]+:\/\//i.test(local))
    throw confFileError(
      path,
      `includes ${quoteExcerpt(href)}, which is no local file.`,
      "Copy it here, and give its path.",
    );
  const target = resolve(dirname(path), local);
  budget.includes--;
  if ([path, ...includers].includes(target) || budget.includes < 0)
    throw confFileError(
      path,
      `includes ${target} in a circle, or is one of over ${formatCount(MAX_INCLUDES)} includes.`,
      "Remove one.",
    );
  if (existsSync(target))
    return collectProperties(parseXmlFile(target), { path: target, includers: [path, ...includers], budget });
  const [fallback] = childrenNamed(children, "fallback");
  if (fallback) return collectProperties(fallback, context);
  throw confFileError(
    path,
    `includes ${target}, which does not exist.`,
    "Correct the href, or add an <xi:fallback/>.",
  );
}

function childrenNamed(nodes: XmlNode[], tag: string): XmlNode[][] {
  return nodes.filter((node) => tag in node).map((node) => node[tag] as XmlNode[]);
}

function readBytes(path: string): Buffer {
  try {
    const bytes = readSmallFile(path, MAX_FILE_BYTES);
    if (bytes) return bytes;
  } catch (error) {
    if (systemErrorCode(error) !== "ENOENT" && systemErrorCode(error) !== "EISDIR") throw error;
    throw confFileError(path, "does not exist.", "Give -conf the path of an XML file.");
  }
  throw confFileError(path, "is over the limit of 16 MiB.", "Check that it is the right file, or divide it.");
}

/**
 * Decodes a file by XML's rule: the encoding is that of the byte order mark, or else the declared one, or else
 * UTF-8.
 */
function decodeXml(bytes: Buffer, path: string): string {
  const declared = /^<\?xml[^>]*encoding=["']([\w-]+)/.exec(bytes.toString("latin1", 0, 200))?.[1];
  const encoding = chooseEncoding(bytes, declared ?? "UTF-8");
  try {
    return decodeText(bytes, encoding);
  } catch {
    throw confFileError(
      path,
      `is not valid ${encoding} text.`,
      "Save it as UTF-8, and declare no other encoding in it.",
    );
  }
}
