// The package's type declarations, as a line for each thing that a typed program may rely on.

import { join } from "node:path";
import ts from "typescript";
import { PROJECT } from "./sandbox.js";

const TYPES = join(PROJECT, "dist/types");
/** Only the package's functions make a spec, so its fields are free to change. */
const OPAQUE = ["JobSpec", "CommandSpec", "MapReduceSpec"];

/**
 * A line is a path and one thing that may be there: `Cluster.jobs.kill(1)?.waitMs?: number` is an optional member of an
 * optional second argument. `()` is a result, and `<0>` a type argument. A union has a line for each of its cases.
 */
export function declaredLines() {
  const entry = join(TYPES, "index.d.ts");
  const program = ts.createProgram([entry], {
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2023.d.ts"],
    types: ["node"],
    strict: true,
    skipLibCheck: true,
  });
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
  const resolved = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  const names = new Map(exported.map((symbol) => [resolved(symbol), symbol.name]));
  const isOurs = ({ declarations = [] }) =>
    declarations.some((node) => node.getSourceFile().fileName.startsWith(TYPES));
  const isOptional = (symbol) =>
    symbol.flags & ts.SymbolFlags.Optional ||
    (symbol.valueDeclaration &&
      ts.isParameter(symbol.valueDeclaration) &&
      checker.isOptionalParameter(symbol.valueDeclaration));

  function* slot(path, symbol, above) {
    const type = checker.getTypeOfSymbol(symbol);
    yield* isOptional(symbol)
      ? describe(`${path}?`, checker.getNonNullableType(type), above)
      : describe(path, type, above);
  }

  function* describe(path, type, above) {
    const symbol = type.aliasSymbol ?? type.symbol;
    const isTop = above.length === 0;
    if (OPAQUE.includes(symbol?.name)) return yield `${path}: JobSpec`;
    // A format's variant exists only for the compiler's check of a pipeline's steps.
    if (symbol?.name === "FormatVariant") return;
    if (type.isTypeParameter() || type.flags & ts.TypeFlags.Instantiable) return yield `${path}: generic`;
    if (type.flags & ts.TypeFlags.Boolean) return yield `${path}: boolean`;
    const isForeign = symbol && !symbol.name.startsWith("__") && !type.aliasSymbol && !isOurs(symbol);
    if ((names.has(symbol) && !isTop) || above.includes(type) || isForeign || checker.isTupleType(type)) {
      yield `${path}: ${symbol?.name ?? "tuple"}`;
      const inner = type.aliasTypeArguments ?? (type.target ? checker.getTypeArguments(type) : []);
      if (above.includes(type)) return;
      for (const [index, argument] of inner.entries())
        yield* describe(`${path}<${index}>`, argument, [...above, type]);
      return;
    }
    const within = [...above, type];
    if (type.isUnionOrIntersection()) {
      for (const part of type.types) yield* describe(path, part, within);
      return;
    }
    if (!(type.flags & ts.TypeFlags.Object)) return yield `${path}: ${checker.typeToString(type)}`;
    // The members that come from an exported interface are listed under that interface's name.
    const bases = (type.getBaseTypes() ?? []).filter((base) => names.has(base.symbol));
    for (const base of bases) yield `${path} extends ${base.symbol.name}`;
    const inherited = new Set(bases.flatMap((base) => base.getProperties()));
    for (const member of type.getProperties())
      if (!inherited.has(member) && isOurs(member) && /^[a-z]/i.test(member.name))
        yield* slot(`${path}.${member.name}`, member, within);
    for (const { type: value } of checker.getIndexInfosOfType(type)) yield* describe(`${path}.*`, value, within);
    for (const signature of [...type.getCallSignatures(), ...type.getConstructSignatures()]) {
      for (const [index, parameter] of signature.parameters.entries())
        yield* slot(`${path}(${index})`, parameter, within);
      yield* describe(`${path}()`, signature.getReturnType(), within);
    }
  }

  return [...names].flatMap(([symbol, name]) => [
    ...(symbol.flags & ts.SymbolFlags.Type ? describe(name, checker.getDeclaredTypeOfSymbol(symbol), []) : []),
    ...(symbol.flags & ts.SymbolFlags.Value ? describe(name, checker.getTypeOfSymbol(symbol), []) : []),
  ]);
}
