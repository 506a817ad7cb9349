// The forms of the ResourceManager's answers: JSON or XML, and its errors.

import type { Failure } from "../../model/errors.ts";

const EXCEPTIONS: Record<number, string> = {
  400: "org.apache.hadoop.yarn.webapp.BadRequestException",
  401: "org.apache.hadoop.security.authorize.AuthorizationException",
  403: "org.apache.hadoop.yarn.webapp.ForbiddenException",
  404: "org.apache.hadoop.yarn.webapp.NotFoundException",
};

export function toRemoteException(status: number, { message, remedy }: Failure) {
  const javaClassName = EXCEPTIONS[status] ?? "javax.ws.rs.WebApplicationException";
  return {
    RemoteException: { exception: javaClassName.split(".").at(-1), message: `${message} ${remedy}`, javaClassName },
  };
}

/** Whether an `Accept` header asks for XML before JSON. A browser's does not count: it asks for a page first. */
export function wantsXml(accept = ""): boolean {
  const types = accept.split(",").map((item) => {
    const [type = "", ...parameters] = item.split(";").map((part) => part.trim().toLowerCase());
    return { type, weight: Number(parameters.find((part) => part.startsWith("q="))?.slice(2) ?? 1) };
  });
  return /^(application|text)\/xml$/.test(types.toSorted((a, b) => b.weight - a.weight)[0]!.type);
}

/**
 * The reply's only field becomes the root element. An application's state has no wrapper in JSON, so it gets one
 * here.
 */
export function toXml(response: Record<string, unknown>): string {
  return `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>${toXmlContent("state" in response ? { appstate: response } : response)}`;
}

function toXmlContent(value: unknown): string {
  if (value === null) return "";
  if (typeof value === "object") {
    return Object.entries(value)
      .flatMap(([tag, inner]) => [inner].flat().map((each) => `<${tag}>${toXmlContent(each)}</${tag}>`))
      .join("");
  }
  // XML 1.0 has no way to write most control characters.
  return `${value as string | number}`
    .replace(/(?![\t\n\r])[\p{Cc}\p{Cs}\ufffe\uffff]/gu, "\ufffd")
    .replace(/[<>&\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
