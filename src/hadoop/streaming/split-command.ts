/**
 * Splits a mapper's or reducer's command as Hadoop does, which is not as a shell would. Only a space separates.
 * Quotes group but also end a word, empty quotes vanish, and a backslash is an ordinary character.
 */
export function splitStreamingCommand(text: string): string[] {
  const words = [...text.matchAll(/'([^']*)'?|"([^"]*)"?|([^ '"]+)/g)];
  return words.map(([, single, double, bare]) => single ?? double ?? bare!).filter((word) => word !== "");
}
