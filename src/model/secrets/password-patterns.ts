// The places where database and file clients take a password that has no name in front of it.
// Every repetition has a bound, so that the time to match grows linearly with the text.

export interface TextRange {
  start: number;
  end: number;
}

/** The first group of each pattern is the secret. A password may hold an @, so it runs to the last @. */
const CONNECTION_STRINGS = [
  // scheme://USER:PASSWORD@host. Digits that end the authority are a port.
  /:\/\/([^\s/:["']{0,200}:(?!\d{1,5}[/?#,;])(?:(?!:\/\/)[^\s"']){1,2000})@/dg,
  // A database's name has no @, so here such digits start a password.
  /\b(?:postgres|mysql|mariadb|mongodb|redis|amqp)[\w+]{0,20}:\/\/([^\s/:@]{0,200}:[^\s?="']{1,200})@/dg,
  // jdbc:oracle:thin:user/PASSWORD@host, and SQL*Plus's CONNECT user/PASSWORD@host
  /\b(?:jdbc:oracle:\w{1,9}:|conn(?:ect)? )[\w$#"]{1,200}\/(\S{1,200})@/dgi,
  // Go's user:PASSWORD@tcp(host)/database
  /(?<![^\s"'`=(])[\w.@-]{1,100}:(?!\/\/)(\S{1,200})@(?:(?:tcp[46]?|unix|cloudsql)\(|\/\w)/dg,
  // SQL Server's and ODBC's ;password={PASSWORD} and ;password=PASSWORD; which may hold spaces
  /;(?:password|pwd)=(\{(?:[^}\n]|\}\}){1,200}\}|[^;"'\n]{1,200}(?=;))/dgi,
];

const IDENTIFIED_BY = String.raw`identified\s{1,9}(?:with \w{1,40} )?by`;
/** A shell may have escaped the opening quote, as in '\''. A quote in the string is doubled. */
const SQL_STRING = String.raw`E?[\\'"]{0,4}(?:'(?![\s'\\])((?:[^'\n]|''(?=\w)){1,200})|"(?![\s'"])([^"\\\n]{1,200}))`;
const SQL_STATEMENTS = [
  String.raw`\b(?:password(?:\s{1,9}|\()|${IDENTIFIED_BY}\s{1,9})${SQL_STRING}`,
  // Oracle needs no quotes, so only the rest of the statement tells this from a sentence.
  String.raw`\b${IDENTIFIED_BY}(?<=\b(?:create|alter|grant)\s[^;]{1,200})\s{1,9}(?!password\s)([\w$#]{1,200})`,
].map((source) => new RegExp(source, "dgi"));

/** Each row names some programs, and the text between the start of a word and the password in their arguments. */
const PROGRAM_PASSWORD_OPTIONS = (
  [
    [/mysql\w{0,9}|mariadb[\w-]{0,9}/, /-p(?=\S)/y],
    [
      /beeline|(?<!--name[ =])mongo(?:sh|dump|restore|export|import|stat)?|cqlsh|sshpass(?= -p)|(?:docker|podman) login/,
      /-p\s{0,9}/y,
    ],
    [/(?:redis|valkey)-(?:cli|benchmark)/, /(?:-a|AUTH|auth)\s{1,9}/y],
    [/sqlcmd|bcp|[iot]sql/, /-P\s{0,9}/y],
    [/vsql|ldap(?:search|add|modify|delete|whoami)/, /-w\s{0,9}/y],
    [/sqlplus|sqlldr|expdp|impdp|rman/, /["']?(?:userid=|USERID=)?[\w$#]{1,200}\//y, "@"],
    [/smbclient|rpcclient|smbget/, /(?:-U|--user=?)\s{0,9}[^\s%]{1,200}%/y],
    [/lftp/, /(?:-u|--user)\s{0,9}[^\s,]{1,200},/y],
    [/curl/, /(?:-[a-zA-Z]{0,9}[uU]|--(?:proxy-)?user)\s{0,9}[^\s:]{1,200}:(?!\/\/)/y],
  ] satisfies [programs: RegExp, prefix: RegExp, terminator?: string][]
).map(([programs, prefix, terminator]) => ({
  program: new RegExp(String.raw`(?<![\w.-])(?:${programs.source})(?:\.exe)?(?=\s)`, "g"),
  prefix,
  terminator,
}));

export const QUOTED_STRING_PATTERN = String.raw`"(?:\\.|[^"\\]){0,4000}"|'[^']{0,4000}'`;
/**
 * The next word of the same command. A word whose quote is never closed was cut short, and runs to the end of its
 * line.
 */
const NEXT_WORD = new RegExp(
  String.raw`(?:[ \t]|\\\n){1,4000}((?:${QUOTED_STRING_PATTERN}|\\.|[^\s"'\x60\\|;&]){1,4000}|["'].{1,4000})`,
  "y",
);

/** The range of the group that took part in each match. */
export function findCapturedRanges(text: string, patterns: RegExp[]): TextRange[] {
  return patterns.flatMap((pattern) =>
    Array.from(text.matchAll(pattern), ({ indices }) => {
      const [start, end] = indices!.findLast((group) => group !== undefined)!;
      return { start, end };
    }),
  );
}

export const findConnectionPasswords = (text: string): TextRange[] => findCapturedRanges(text, CONNECTION_STRINGS);
export const findSqlPasswords = (text: string): TextRange[] => findCapturedRanges(text, SQL_STATEMENTS);

/** An option such as `-p` is a password only among the arguments of some programs. */
export function findProgramPasswords(text: string): TextRange[] {
  // Python and Node print a command as a list of strings.
  const line = text.replace(/["'], ?["']/g, (separator) => " ".repeat(separator.length));
  const passwords: TextRange[] = [];
  for (const { program, prefix, terminator } of PROGRAM_PASSWORD_OPTIONS) {
    program.lastIndex = 0;
    while (program.test(line)) {
      let start = Infinity;
      for (const word of shellWordsFrom(line, program.lastIndex)) {
        // The search for the program goes on after this word, so that each row reads a word once.
        program.lastIndex = word.end;
        prefix.lastIndex = word.start;
        if (start === Infinity && prefix.test(line)) start = prefix.lastIndex;
        if (start >= word.end) continue;
        const isNextOption = start === word.start && line.startsWith("--", start);
        if (!isNextOption) passwords.push({ start, end: endOfPassword(line, word, start, terminator) });
        break;
      }
    }
  }
  return passwords.filter(({ start, end }) => start < end);
}

function* shellWordsFrom(line: string, position: number): Generator<TextRange> {
  for (let end = position; ;) {
    NEXT_WORD.lastIndex = end;
    const word = NEXT_WORD.exec(line)?.[1];
    if (word === undefined) return;
    end = NEXT_WORD.lastIndex;
    yield { start: end - word.length, end };
  }
}

function endOfPassword(line: string, word: TextRange, start: number, terminator: string | undefined): number {
  const rest = line.slice(start, word.end);
  if (terminator !== undefined && rest.includes(terminator)) return start + rest.lastIndexOf(terminator);
  const openingQuote = /["']/.exec(line.slice(word.start, start))?.[0];
  return openingQuote !== undefined && rest.endsWith(openingQuote) ? word.end - 1 : word.end;
}
