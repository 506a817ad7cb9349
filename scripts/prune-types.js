// The compiler writes a declaration file for every module that the entry point imports, internal ones included. This
// script removes every declaration that the package's exports do not need.

import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import ts from "typescript";

/** Rewrites the declaration files in `folder`, whose entry point is `index.d.ts`. */
export function pruneTypes(folder) {
  const paths = readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".d.ts"))
    .map((name) => resolve(folder, name));
  const program = ts.createProgram(paths, {
    module: ts.ModuleKind.NodeNext,
    noLib: true,
    noResolve: true,
    types: [],
  });
  const needed = findNeededNodes(
    program.getSourceFile(resolve(join(folder, "index.d.ts"))),
    program.getTypeChecker(),
  );

  rmSync(folder, { recursive: true });
  for (const { fileName, statements } of program.getSourceFiles()) {
    const text = statements.map((statement) => neededTextOf(statement, needed)).join("");
    if (text === "") continue;
    mkdirSync(dirname(fileName), { recursive: true });
    // Without an empty export, a declaration file exports even the names that are not marked as exported.
    writeFileSync(fileName, `${text.trim()}\nexport {};\n`);
  }
}

/** The top-level statements and the import specifiers that `entry` refers to, directly or indirectly. */
function findNeededNodes(entry, checker) {
  const needed = new Set(entry.statements);

  function addSymbol(symbol) {
    for (const declaration of symbol?.declarations ?? []) {
      if (ts.isSourceFile(declaration)) continue;
      const isStatement = (node) => ts.isSourceFile(node.parent);
      needed.add(ts.isImportSpecifier(declaration) ? declaration : ts.findAncestor(declaration, isStatement));
    }
    if (symbol && symbol.flags & ts.SymbolFlags.Alias) addSymbol(checker.getImmediateAliasedSymbol(symbol));
  }

  function visit(node) {
    if (ts.isIdentifier(node)) addSymbol(checker.getSymbolAtLocation(node));
    const exportsEverything = ts.isExportDeclaration(node) && !node.exportClause;
    if (exportsEverything)
      for (const statement of checker.getSymbolAtLocation(node.moduleSpecifier).valueDeclaration.statements)
        needed.add(statement);
    ts.forEachChild(node, visit);
  }

  // A loop over a set also visits the members that are added during the loop.
  for (const node of needed) visit(node);
  return needed;
}

function neededTextOf(statement, needed) {
  if (needed.has(statement)) return statement.getFullText();
  if (!ts.isImportDeclaration(statement)) return "";
  const specifiers = statement.importClause?.namedBindings?.elements ?? [];
  const names = specifiers.filter((each) => needed.has(each)).map((each) => each.getText().replace(/^type /, ""));
  return names.length === 0
    ? ""
    : `\nimport type { ${names.join(", ")} } from ${statement.moduleSpecifier.getText()};`;
}
