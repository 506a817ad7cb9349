import { execFileSync } from "node:child_process";

function table() {
  const text = execFileSync("ps", ["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "args="], {
    encoding: "utf8",
  });
  const rows = [...text.matchAll(/^\s*(\d+)\s+(\d+)\s+[^Z\s]\S*\s+(.*)$/gm)];
  return rows.map(([, pid, parent, command]) => ({ pid: Number(pid), parent: Number(parent), command }));
}

/** A process and its descendants, parents first. */
export function treeOf(root) {
  const all = table();
  const tree = all.filter(({ pid }) => pid === root);
  for (const { pid } of tree) tree.push(...all.filter(({ parent }) => parent === pid));
  return tree;
}

export function stillAlive(pids) {
  return table().filter(({ pid }) => pids.includes(pid));
}

/** Signals a process and its descendants. Returns a function that sends another signal to the same processes. */
export function signalTree(root, signal) {
  const tree = treeOf(root);
  const send = (name) => {
    for (const { pid } of tree) {
      try {
        process.kill(pid, name);
      } catch {
        // The process has ended meanwhile.
      }
    }
  };
  send(signal);
  return send;
}
