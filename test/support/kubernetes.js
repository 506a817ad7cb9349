// Kubernetes's real API server and controllers in namespaces of their own, with kubelet.js to run the Pods.

import { generateKeyPairSync } from "node:crypto";
import { chmodSync, mkdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { machines, output, until } from "./site.js";

const KUBELET = fileURLToPath(new URL("kubelet.js", import.meta.url));
const CONTROLLERS = "job,statefulset,serviceaccount,garbagecollector,endpoint,disruption";
const TOKEN = "test-administrator";

/** Each of `pods` gets a host of its own. Other Pods share one with the control plane. */
export async function startKubernetes(box, pods = []) {
  const [node, ...others] = await machines(box, 1 + pods.length);
  const at = (name) => box.path(`kubernetes/${name}`);
  const server = `https://${node.address}:6443`;
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" });
  box.write({
    "kubernetes/accounts.key": key,
    "kubernetes/tokens.csv": `${TOKEN},admin,1,system:masters\n`,
    "kubernetes/config": JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
      users: [{ name: "test", user: { token: TOKEN } }],
      clusters: [{ name: "test", cluster: { server, "certificate-authority": at("certs/apiserver.crt") } }],
    }),
  });
  Object.assign(box.env, { KUBECONFIG: at("config"), KUBECACHEDIR: at("cache"), NO_PROXY: "*", no_proxy: "*" });
  mkdirSync(box.path("shared"));
  chmodSync(box.path("shared"), 0o777);

  const start = (program, options) =>
    box.spawn([...node.wrapper, program, ...Object.entries(options).map((pair) => `--${pair.join("=")}`)]);
  start("etcd", { "data-dir": at("etcd"), "unsafe-no-fsync": true });
  start("kube-apiserver", {
    "etcd-servers": "http://127.0.0.1:2379",
    "bind-address": node.address,
    "advertise-address": node.address,
    "endpoint-reconciler-type": "none",
    "watch-cache": false, // The watch cache needs a later etcd than conda-forge has.
    "cert-dir": at("certs"),
    "token-auth-file": at("tokens.csv"),
    "authorization-mode": "RBAC",
    "service-cluster-ip-range": "10.78.0.0/24",
    "service-account-issuer": server,
    "service-account-key-file": at("accounts.key"),
    "service-account-signing-key-file": at("accounts.key"),
  });
  const run = (...words) => output(box, [...node.wrapper, ...words.flat()]);
  const curl = (path) => run("curl", "-sSfk", "-H", `Authorization: Bearer ${TOKEN}`, server + path);
  await until(() => curl("/readyz").catch(() => false));
  start("kube-controller-manager", {
    kubeconfig: at("config"),
    "secure-port": 0,
    "leader-elect": false,
    controllers: CONTROLLERS,
  });
  const hosts = Object.fromEntries(pods.map((pod, index) => [pod, others[index]]));
  // The Pods' processes are kept in a namespace that ends with the test.
  const contained = ["unshare", "--pid", "--fork", "--kill-child", "bash", "-c", '"$@" & wait', "-"];
  const kubelet = box.spawn(
    [
      ...node.wrapper,
      ...contained,
      "node",
      KUBELET,
      JSON.stringify({ root: box.path("pods"), hosts, address: node.address }),
    ],
    { NODE_EXTRA_CA_CERTS: at("certs/apiserver.crt") },
  );
  const get = async (path) => JSON.parse(await curl(path));
  await until(() => get("/api/v1/namespaces/default/serviceaccounts/default").catch(() => false));
  return { node, hosts, kubelet, run, get, kubectl: (...words) => run("kubectl", ...words) };
}
