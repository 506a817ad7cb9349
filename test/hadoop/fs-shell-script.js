// Commands for the file shell, in order. They start in a folder that holds FILES, and @ stands for its path.

import { gzipSync } from "node:zlib";

export const FILES = {
  "in/a.txt": "one\ntwo\n",
  "in/b c.txt": "three",
  "in/empty": "",
  "in/deep/long.log": "0123456789\n".repeat(150),
  "in/deep/_hidden": "x".repeat(2048),
  "in/packed.gz": gzipSync("unpacked\n"),
  note: "a note\n",
};

const wordsOf = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => line.split(" ").map((word) => word.replaceAll("␣", " ")));

/** The commands whose results are the same on every store. */
export const ON_ANY_STORE = wordsOf(`
-ls -C
-ls -C in/
-ls -C -R in
-ls -C -r in
-ls -C -d in in/deep
-ls -C in/*.txt in/d*
-ls -C in/{a.txt,deep}
-ls -C ./in//deep/../a.txt
-ls -C in/[a-b]*.tx?
-ls gone in/gone*
-ls -z in
-cat in/a.txt gone in/b␣c.txt
-cat in
-cat in/*.txt
-cat
-text in/packed.gz in/a.txt
-text in
-head in/deep/long.log
-head in
-tail in/deep/long.log
-tail in/a.txt
-tail in/a.txt note
-tail gone
-count in in/a.txt gone
-count -v -h in/deep
-count -q -v in
-count -u in
-stat %n:%F in/a.txt in
-stat %b%%%q in/deep/* gone
-test -e in
-test -e gone
-test -e gone*
-test -d in
-test -d note
-test -f note
-test -f in
-test -s note
-test -s in/empty
-test -z in/empty
-test -z note
-test note
-test -e -d note
-find in
-find in -name *.txt
-find in -iname A.* -print
-find gone
-mkdir made
-mkdir made
-mkdir note
-mkdir -p made/x/y made
-mkdir
-touchz made/zero in/empty
-touchz note
-touchz made
-touch made/touched
-touch -c made/untouched
-cp note made
-cp note made
-cp -f in/a.txt made/note
-cp note in/a.txt made/x
-cp note in/a.txt made/note
-cp note in/a.txt gone
-cp gone made
-cp gone* made
-cp in made/copy
-cp in made/copy
-cp in made/copy
-cp in note
-cp -f note note
-cp in in/deep
-cp note in/*.txt
-cp note
-mv made/note made/moved
-mv made/moved made/zero
-mv made/moved made/x/y
-mv gone made
-mv made/copy/*.txt made/x/y
-mv made/x/note made/zero gone
-mv made/copy/deep made/deeper
-rm made/zero gone
-rm -f gone gone*
-rm made
-rm made/x/y/*.txt
-rm -r -skipTrash made/copy/in
-rmr made/deeper
-rmdir made
-rmdir note
-rmdir --ignore-fail-on-non-empty made
-mkdir made/hollow
-ls made/hollow
-rmdir made/hollow gone
-ls -C -R
`);

export const ON_LOCAL_FILES = wordsOf(`
-ls in
-ls -R -h in
-ls -S in/deep
-ls -S -r in/deep
-ls -d . @ file://@/in
-ls @/in/deep file:@/note file://@/in/*.txt
-ls ../*/note
-ls @/gone file://@/gone
-lsr in/deep
-du in/deep
-du -s -h in/deep in/*.txt
-du -v in/a.txt gone
-dus in/deep
-mkdir gone/x
-touchz gone/x
-cp note gone/x
-cp note gone/
-mv note gone/x
-put note in/a.txt made/x/y
-put note made/x/y
-put -f note made/x/y
-put gone made
-put in/deep put
-put note gone/x
-put
-copyFromLocal note made/note2
-moveFromLocal made/note2 made/note3
-moveFromLocal made/x made/x2
-get in/a.txt
-get in/a.txt
-get in/deep/* made
-copyToLocal gone made
-getmerge in/deep merged
-getmerge -nl in/*.txt in/empty merged2
-getmerge -nl -skip-empty-file in/a.txt in/empty merged2
-getmerge gone merged3
-appendToFile note in/a.txt merged2
-appendToFile note appended
-chmod 750 note
-stat %a,%A,%u,%g,%r note
-chmod -R go-rx,u+X put
-chmod +t put
-stat %a,%A put put/*
-chmod 99 note
-chmod 644 gone
-setrep 2 put
-touch -t 20200102:030405 note
-touch -t yesterday note
-stat note
-cp -p note kept
-stat %Y,%a kept
-ls -C -t -d kept
-D a=b -fs file:/// -cat note
-nonsense
`);
