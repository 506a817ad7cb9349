/** Decodes a part of a URL. Text that is not validly encoded, such as a password with a bare `%`, stays as it is. */
export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
