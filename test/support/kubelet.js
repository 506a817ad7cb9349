// Stands in for Kubernetes's scheduler and kubelet: binds each Pod, runs its arguments as its user with its variables
// and volumes, probes it, and reports what happens. Volumes are folders, and the arguments are pointed at them.
//
//     node kubelet.js '{"root": FOLDER, "hosts": {POD: {pid, address}}}'

import { execFile, execFileSync, spawn } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const { root, hosts, address } = JSON.parse(process.argv[2]);
const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG, "utf8"));
const { server, "certificate-authority": authority } = clusters[0].cluster;
const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
/** The state of each Pod's process, by the Pod's uid. */
const runs = new Map();

async function call(method, path, body) {
  const type = method === "PATCH" ? "application/strategic-merge-patch+json" : "application/json";
  const headers = { authorization: `Bearer ${users[0].user.token}`, "content-type": type };
  const response = await fetch(`${server}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response.json();
}

const beside = ({ metadata }, path) => `namespaces/${metadata.namespace}/${path}`;
const pathOf = (pod) => beside(pod, `pods/${pod.metadata.name}`);
const decoded = (data) => Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
const secretOf = async (pod, name) => decoded((await call("GET", beside(pod, `secrets/${name}`))).data);

function report(pod, phase, state, isReady = false) {
  const [{ name, image }] = pod.spec.containers;
  const podIP = hosts[pod.metadata.name]?.address ?? address;
  const containerStatuses = [{ name, image, imageID: "", restartCount: 0, ready: isReady, state }];
  const conditions = [{ type: "Ready", status: isReady ? "True" : "False" }];
  return call("PATCH", `${pathOf(pod)}/status`, { status: { phase, podIP, containerStatuses, conditions } });
}

async function valueOf(pod, { value, valueFrom: { secretKeyRef, fieldRef, resourceFieldRef } = {} }) {
  if (secretKeyRef) return (await secretOf(pod, secretKeyRef.name))[secretKeyRef.key];
  if (fieldRef) return fieldRef.fieldPath.split(".").reduce((object, key) => object[key], pod);
  if (!resourceFieldRef) return value;
  const [kind, resource] = resourceFieldRef.resource.split(".");
  const [, amount, unit] = /^(\d+)(\w*)$/.exec(pod.spec.containers[0].resources[kind][resource]);
  return String(Math.ceil(amount * { "": 1, m: 0.001, Mi: 2 ** 20, Gi: 2 ** 30 }[unit]));
}

async function filesOf(pod, { secret, configMap, projected }) {
  if (secret) return secretOf(pod, secret.secretName);
  if (configMap) return (await call("GET", beside(pod, `configmaps/${configMap.name}`))).data;
  if (!projected) return {};
  const { status } = await call("POST", beside(pod, `serviceaccounts/${pod.spec.serviceAccountName}/token`), {});
  return { token: status.token, "ca.crt": readFileSync(authority), namespace: pod.metadata.namespace };
}

async function run(pod) {
  const { name } = pod.metadata;
  const { volumes, containers, securityContext, nodeSelector } = pod.spec;
  const [{ image, args, env: variables, volumeMounts, readinessProbe, ports }] = containers;
  if (Object.keys(nodeSelector ?? {}).length > 0) {
    const message = "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.";
    const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }];
    return call("PATCH", `${pathOf(pod)}/status`, { status: { conditions } });
  }
  await call("POST", `${pathOf(pod)}/binding`, { metadata: { name }, target: { name: "stand-in" } });
  if (!image.startsWith("howdah")) {
    const waiting = { reason: "ImagePullBackOff", message: `Back-off pulling image "${image}"` };
    return report(pod, "Pending", { waiting });
  }

  const folder = join(root, name);
  execFileSync("rm", ["-rf", folder]);
  for (const mount of volumeMounts) {
    const place = folder + mount.mountPath;
    const volume = volumes.find((each) => each.name === mount.name);
    mkdirSync(place, { recursive: true });
    for (const [file, text] of Object.entries(await filesOf(pod, volume))) writeFileSync(join(place, file), text);
    if (!mount.readOnly) execFileSync("chown", [String(securityContext.runAsUser), place]);
  }
  const moved = (text) =>
    volumeMounts.reduce((done, { mountPath }) => done.replace(mountPath, folder + mountPath), text);
  const { hostname, port } = new URL(server);
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
  };
  for (const variable of variables) env[variable.name] = moved(await valueOf(pod, variable));
  const words = args.map((word) =>
    moved(word).replace(/\$\$|\$\((\w+)\)/g, (all, key) => (key ? (env[key] ?? all) : "$")),
  );

  const mountAccount = `mount -t tmpfs none /var/run && ln -s ${folder}/var/run/secrets /var/run && exec "$@"`;
  const [program, ...rest] = [
    hosts[name] ? ["nsenter", "--net", "--target", String(hosts[name].pid)] : [],
    volumeMounts.some(({ mountPath }) => mountPath === ACCOUNT_FOLDER)
      ? ["unshare", "-m", "sh", "-c", mountAccount, "-"]
      : [],
    ["setpriv", `--reuid=${securityContext.runAsUser}`, `--regid=${securityContext.runAsGroup}`, "--clear-groups"],
    words,
  ].flat();
  const child = spawn(program, rest, { env, cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  runs.get(pod.metadata.uid).child = child;
  let log = "";
  let exitCode = null;
  child.stderr.on("data", (text) => {
    log += text;
    appendFileSync(`${folder}.log`, text);
  });
  const closed = new Promise((resolve) =>
    child.on("close", (code) => {
      exitCode = code ?? 137;
      resolve();
    }),
  );

  await report(pod, "Running", { running: {} }, !readinessProbe);
  if (readinessProbe) {
    const { scheme, port: portName, path } = readinessProbe.httpGet;
    const { containerPort } = ports.find((each) => each.name === portName);
    const url = `${scheme}://${hosts[name].address}:${containerPort}${path}`;
    const answers = () => promisify(execFile)("curl", ["-fk", "--noproxy", "*", url]).catch(() => false);
    while (child.exitCode === null && child.signalCode === null && !(await answers())) await sleep(250);
    await report(pod, "Running", { running: {} }, exitCode === null);
  }
  await closed;
  const terminated = exitCode === 0 ? { reason: "Completed" } : { reason: "Error", message: log.slice(-2048) };
  await report(pod, exitCode === 0 ? "Succeeded" : "Failed", { terminated: { exitCode, ...terminated } });
}

async function end(pod, { child, done }) {
  child?.kill("SIGTERM");
  await done;
  await call("DELETE", pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
}

for (;;) {
  for (const pod of (await call("GET", "pods")).items) {
    const { uid, deletionTimestamp } = pod.metadata;
    const known = runs.get(uid) ?? {};
    runs.set(uid, known);
    if (deletionTimestamp) known.ended ??= end(pod, known).catch(console.error);
    else known.done ??= run(pod).catch(console.error);
  }
  await sleep(250);
}
