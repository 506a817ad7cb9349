// An HDFS in memory, written from the description of WebHDFS: two NameNodes of which one is active, and a DataNode. The
// mock keeps the protocol's quirks. test/storage/hadoop-webhdfs.services.test.js checks it with Hadoop's own client.

import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { posix } from "node:path";
import { onTestFinished } from "vitest";
import { listening, trackUntilClosed } from "./servers.js";

const EXCEPTIONS = {
  FileNotFoundException: [404, "java.io"],
  IOException: [403, "java.io"],
  IllegalArgumentException: [400, "java.lang"],
  SecurityException: [403, "java.lang"],
  AccessControlException: [403, "org.apache.hadoop.security"],
  StandbyException: [403, "org.apache.hadoop.ipc"],
  SafeModeException: [403, "org.apache.hadoop.hdfs.server.namenode"],
  InvalidToken: [403, "org.apache.hadoop.security.token.SecretManager$"],
};

function fail(exception, message) {
  const [status, home] = EXCEPTIONS[exception] ?? [403, "org.apache.hadoop.fs"];
  const javaClassName = home + (home.endsWith("$") ? "" : ".") + exception;
  throw Object.assign(new Error(message), {
    status,
    body: { RemoteException: { exception, javaClassName, message } },
  });
}

/** Encodes a token as Hadoop does: four fields, each after its length. */
export function tokenOf(service, kind = "HDFS_DELEGATION_TOKEN") {
  const fields = [randomBytes(40), randomBytes(20), Buffer.from(kind), Buffer.from(service)];
  return Buffer.concat(fields.flatMap((field) => [Buffer.of(field.length), field])).toString("base64url");
}

class Namespace {
  nodes = new Map();
  #lastId = 16_384;

  constructor() {
    this.#add("/", "hdfs", { mode: 0o777 });
  }

  #add(path, owner, facts) {
    this.#lastId++;
    const node = { id: this.#lastId, owner, modifiedMs: Date.now(), ...facts };
    this.nodes.set(path, node);
    return node;
  }

  childrenOf = (path) =>
    [...this.nodes.keys()].filter((each) => each !== "/" && posix.dirname(each) === path).toSorted();
  treeOf = (path) => [...this.nodes.keys()].filter((each) => `${each}/`.startsWith(`${path}/`));

  /** `right` is 4 to read, 2 to write and 1 to pass through. */
  check(user, path, right) {
    if (path !== "/") this.check(user, posix.dirname(path), 1);
    const node = this.nodes.get(path);
    if (node?.bytes && right === 1) fail("AccessControlException", `${path} (is not a directory)`);
    if (node && user !== "hdfs" && !((node.owner === user ? node.mode >> 6 : node.mode) & right) && right > 0)
      fail(
        "AccessControlException",
        `Permission denied: user=${user}, access=${{ 4: "READ", 2: "WRITE", 1: "EXECUTE" }[right]}, inode="${path}"`,
      );
    return node;
  }

  get = (user, path, right = 0) =>
    this.check(user, path, right) ?? fail("FileNotFoundException", `File does not exist: ${path}`);

  makeFolder(user, path, mode = 0o755) {
    if (this.nodes.get(path)?.bytes) fail("FileAlreadyExistsException", `Path is not a directory: ${path}`);
    if (this.nodes.has(path)) return;
    this.makeFolder(user, posix.dirname(path), mode);
    this.check(user, posix.dirname(path), 2);
    this.#add(path, user, { mode });
  }

  create(user, path, { overwrite, createparent }) {
    const earlier = this.nodes.get(path);
    const parent = posix.dirname(path);
    if (earlier && (!earlier.bytes || overwrite !== "true"))
      fail("FileAlreadyExistsException", `${path} already exists`);
    if (createparent === "false" && !this.nodes.has(parent))
      fail("FileNotFoundException", `Parent directory doesn't exist: ${parent}`);
    this.makeFolder(user, parent);
    this.check(user, parent, 2);
    return this.#add(path, user, { mode: 0o644, bytes: Buffer.alloc(0), replication: 3 });
  }

  rename(user, from, given, options) {
    const to =
      options === undefined && this.nodes.has(given) && !this.nodes.get(given).bytes
        ? posix.join(given, posix.basename(from))
        : given;
    const parent = this.nodes.get(posix.dirname(to));
    const isBlocked = this.nodes.has(to) && !(options === "OVERWRITE" && this.nodes.get(to).bytes);
    if (!this.nodes.has(from) || !parent || parent.bytes || isBlocked || to.startsWith(`${from}/`))
      return options === undefined
        ? { boolean: false }
        : fail(isBlocked ? "FileAlreadyExistsException" : "FileNotFoundException", `rename ${from} to ${to}`);
    for (const path of [from, to]) this.check(user, posix.dirname(path), 2);
    for (const path of this.treeOf(from)) {
      this.nodes.set(to + path.slice(from.length), this.nodes.get(path));
      this.nodes.delete(path);
    }
    return options === undefined ? { boolean: true } : undefined;
  }

  remove(user, path, recursive) {
    if (!this.nodes.has(path) || path === "/") return false;
    this.check(user, posix.dirname(path), 2);
    if (recursive !== "true" && this.childrenOf(path).length > 0)
      fail("PathIsNotEmptyDirectoryException", `\`${path} is non empty': Directory is not empty`);
    for (const each of this.treeOf(path)) this.nodes.delete(each);
    return true;
  }
}

/**
 * With `isSecure`, every request needs a token. With `isOld`, the server has only Hadoop 2.7's operations and
 * parameters.
 */
export async function startHdfs({ files = {}, tls, atEnd = onTestFinished, ...options } = {}) {
  const space = new Namespace();
  const hdfs = {
    isSecure: false,
    isOld: false,
    hasAttributes: true,
    trashMinutes: 0,
    isInSafeMode: false,
    active: 0,
    blockBytes: 128 << 20,
    pageSize: 1000,
    tokenLifeMs: 86_400_000,
    hostsOf: () => ["127.0.0.1"],
    /** May throw to drop the connection, or return `{ isLost }`, `{ cutAfter }`, `{ holdAfter }` or `{ pauseMs }`. */
    meddle: () => {},
    ...options,
    space,
    requests: [],
    streams: new Set(),
    tokens: new Map(),
    write(contents, owner = "hdfs") {
      for (const [name, body] of Object.entries(contents))
        space.create(owner, `/${name}`, { overwrite: "true" }).bytes = Buffer.from(body);
    },
    read: (name) => space.nodes.get(`/${name}`).bytes.toString(),
    /** Folders end in a slash. */
    keys: (prefix = "") =>
      [...space.nodes]
        .flatMap(([path, { bytes }]) =>
          path !== "/" && path.startsWith(`/${prefix}`) ? path.slice(1) + (bytes ? "" : "/") : [],
        )
        .toSorted(),
    issueToken(owner, renewer, service = "ha-hdfs:lake") {
      const token = tokenOf(service);
      hdfs.tokens.set(token, {
        owner,
        renewer,
        expiresAtMs: Date.now() + hdfs.tokenLifeMs,
        renewals: 0,
        isCancelled: false,
      });
      return token;
    },
  };

  function liveToken(text) {
    const token = hdfs.tokens.get(text);
    if (!token || token.isCancelled) fail("InvalidToken", "token can't be found in cache");
    return token.expiresAtMs > Date.now() ? token : fail("InvalidToken", "token has expired");
  }

  function userOf(query) {
    if (query.delegation)
      return query.op.endsWith("TOKEN")
        ? fail("IOException", "Delegation Token can be renewed only with kerberos or web authentication")
        : liveToken(query.delegation).owner;
    // A renewer would show a Kerberos ticket, which nothing here can check.
    if (hdfs.isSecure && !query.op.endsWith("TOKEN"))
      throw Object.assign(new Error(), { status: 401, body: "Authentication required" });
    return query["user.name"] ?? "dr.who";
  }

  function statusOf(path, pathSuffix) {
    const { id, bytes, owner, group = "supergroup", mode, modifiedMs, replication = 0 } = space.nodes.get(path);
    const sizes = {
      length: bytes?.length ?? 0,
      blockSize: bytes ? hdfs.blockBytes : 0,
      replication,
      childrenNum: 0,
      storagePolicy: 0,
    };
    const type = bytes ? "FILE" : "DIRECTORY";
    return {
      type,
      pathSuffix,
      fileId: id,
      owner,
      group,
      permission: mode.toString(8),
      accessTime: 0,
      modificationTime: modifiedMs,
      ...sizes,
    };
  }

  function listing(user, path, startAfter = "", most = Infinity) {
    const all = space.get(user, path, 4).bytes
      ? [statusOf(path, "")]
      : space
          .childrenOf(path)
          .map((child) => statusOf(child, posix.basename(child)))
          .filter(({ pathSuffix }) => pathSuffix > startAfter);
    return {
      partialListing: { FileStatuses: { FileStatus: all.slice(0, most) } },
      remainingEntries: Math.max(all.length - most, 0),
    };
  }

  function blocksOf(user, path) {
    const { length } = space.get(user, path, 4).bytes;
    return Array.from({ length: Math.ceil(length / hdfs.blockBytes) }, (_, index) => {
      const offset = index * hdfs.blockBytes;
      return { offset, length: Math.min(hdfs.blockBytes, length - offset), hosts: hdfs.hostsOf(path, index) };
    });
  }

  function attributesOf(user, path, right) {
    if (!hdfs.hasAttributes)
      fail(
        "IOException",
        "The XAttr operation has been rejected.  Support for XAttrs has been disabled by setting dfs.namenode.xattrs.enabled to false.",
      );
    const node = space.get(user, path, right);
    node.attributes ??= new Map();
    return node.attributes;
  }

  const change = (facts) => (user, path, query) => {
    const node = space.get(user, path);
    for (const [name, value] of Object.entries(facts(query))) node[name] = value ?? node[name];
  };
  const OPERATIONS = {
    "GET GETFILESTATUS": (user, path) => space.get(user, path) && { FileStatus: statusOf(path, "") },
    "GET LISTSTATUS": (user, path) => listing(user, path).partialListing,
    "GET LISTSTATUS_BATCH": (user, path, { startafter }) => ({
      DirectoryListing: listing(user, path, startafter, hdfs.pageSize),
    }),
    "GET GETFILEBLOCKLOCATIONS": (user, path) => {
      const rest = ({ hosts }) => ({
        names: hosts.map((host) => `${host}:9866`),
        topologyPaths: hosts.map((host) => `/default-rack/${host}:9866`),
        cachedHosts: [],
        storageTypes: hosts.map(() => "DISK"),
        corrupt: false,
      });
      return {
        BlockLocations: { BlockLocation: blocksOf(user, path).map((block) => ({ ...block, ...rest(block) })) },
      };
    },
    "GET GET_BLOCK_LOCATIONS": (user, path) => {
      const nodeAt = (hostName) => ({
        hostName,
        ipAddr: "127.0.0.1",
        xferPort: 9866,
        infoPort: 9864,
        ipcPort: 9867,
        networkLocation: "/default-rack",
      });
      const locatedBlocks = blocksOf(user, path).map(({ offset, length, hosts }, blockId) => ({
        startOffset: offset,
        isCorrupt: false,
        block: { blockPoolId: "BP-1", blockId, numBytes: length, generationStamp: 1 },
        blockToken: { urlString: "AAAAAA" },
        locations: hosts.map(nodeAt),
      }));
      return {
        LocatedBlocks: {
          fileLength: space.get(user, path).bytes.length,
          isUnderConstruction: false,
          isLastBlockComplete: true,
          locatedBlocks,
        },
      };
    },
    "GET OPEN": (user, path, { offset = 0 }) => {
      const { bytes = fail("FileNotFoundException", `Path is not a file: ${path}`) } = space.get(user, path, 4);
      if (bytes.length > 0 && offset >= bytes.length)
        fail("IOException", `Offset=${offset} out of the range [0, ${bytes.length})`);
      return "redirect";
    },
    "GET GETSERVERDEFAULTS": () => ({
      FsServerDefaults: { blockSize: hdfs.blockBytes, replication: 3, trashInterval: hdfs.trashMinutes },
    }),
    "PUT CREATE": () => "redirect",
    "POST APPEND": (user, path) => space.get(user, path, 2) && "redirect",
    "PUT MKDIRS": (user, path) => space.makeFolder(user, path) ?? { boolean: true },
    "PUT RENAME": (user, path, { destination, renameoptions }) =>
      space.rename(user, path, destination, renameoptions),
    "DELETE DELETE": (user, path, { recursive }) => ({ boolean: space.remove(user, path, recursive) }),
    "PUT SETPERMISSION": change(({ permission }) => ({ mode: Number.parseInt(permission, 8) })),
    "PUT SETXATTR": (user, path, query) => {
      const attributes = attributesOf(user, path, 2);
      const name = query["xattr.name"];
      if (!name.startsWith("user.")) fail("IllegalArgumentException", "An XAttr name must be prefixed with user.");
      const needed = attributes.has(name) ? "REPLACE" : "CREATE";
      if (!query.flag?.split(",").includes(needed)) fail("IOException", `The ${needed} flag must be specified.`);
      const value = query["xattr.value"];
      attributes.set(name, /^0x/i.test(value) ? Buffer.from(value.slice(2), "hex") : Buffer.from(value));
    },
    "GET GETXATTRS": (user, path, { encoding = "text" }) => ({
      XAttrs: [...attributesOf(user, path, 4)].map(([name, bytes]) => ({
        name,
        value: encoding.toLowerCase() === "hex" ? `0x${bytes.toString("hex")}` : `"${bytes.toString()}"`,
      })),
    }),
    "PUT SETOWNER": change(({ owner, group }) => ({ owner, group })),
    "PUT SETTIMES": change(({ modificationtime }) => ({ modifiedMs: Number(modificationtime) })),
    "PUT SETREPLICATION": (...request) =>
      change(({ replication }) => ({ replication: Number(replication) }))(...request) ?? { boolean: true },
    "GET GETDELEGATIONTOKEN": (user, _path, { renewer }) => ({
      Token: { urlString: hdfs.issueToken(user, renewer) },
    }),
    "PUT RENEWDELEGATIONTOKEN": (user, _path, { token: text }) => {
      const token = liveToken(text);
      if (token.renewer !== user)
        fail("AccessControlException", `${user} tries to renew a token with non-matching renewer ${token.renewer}`);
      token.renewals++;
      token.expiresAtMs = Date.now() + hdfs.tokenLifeMs;
      return { long: token.expiresAtMs };
    },
    "PUT CANCELDELEGATIONTOKEN": (user, _path, { token: text }) => {
      const token = liveToken(text);
      if (![token.owner, token.renewer].includes(user))
        fail("AccessControlException", `${user} is not authorized to cancel the token`);
      token.isCancelled = true;
    },
  };

  function asNameNode(index, request, response, { path, query }) {
    const operation =
      hdfs.isOld && /_BATCH|GETFILEBLOCK|GETSERVERDEFAULTS/.test(query.op)
        ? undefined
        : OPERATIONS[`${request.method} ${query.op}`];
    if (!operation) fail("IllegalArgumentException", `Invalid value for webhdfs parameter "op": ${query.op}`);
    if (index !== hdfs.active && query.delegation && hdfs.isStarting)
      fail(
        "SecurityException",
        "Failed to obtain user group information: org.apache.hadoop.ipc.RetriableException: Namenode is in startup mode",
      );
    if (index !== hdfs.active && query.delegation)
      fail(
        "SecurityException",
        "Failed to obtain user group information: org.apache.hadoop.security.token.SecretManager$InvalidToken: StandbyException",
      );
    if (index !== hdfs.active)
      fail("StandbyException", "Operation category READ is not supported in state standby");
    if (hdfs.isInSafeMode && request.method !== "GET") fail("SafeModeException", "Name node is in safe mode.");
    const answer = operation(userOf(query), path, query);
    if (answer !== "redirect") return answer;
    response.writeHead(307, { location: dataNode.url + request.url });
    return undefined;
  }

  async function asDataNode(request, response, { path, query }, plan) {
    const user = userOf(query);
    if (query.op === "CREATE") {
      // The file exists from the start of the upload, and stays however the upload ends.
      const node = space.create(user, path, hdfs.isOld ? { overwrite: query.overwrite } : query);
      const chunks = [];
      if (request.headers.expect) response.writeContinue();
      try {
        for await (const chunk of request) {
          chunks.push(chunk);
          if (plan.cutAfter !== undefined) throw new Error("cut");
        }
      } finally {
        Object.assign(node, { bytes: Buffer.concat(chunks), modifiedMs: Date.now() });
      }
      response.writeHead(201, { location: `hdfs://lake${encodeURI(path)}` });
      return;
    }
    if (query.op === "APPEND") {
      const node = space.get(user, path, 2);
      if (request.headers.expect) response.writeContinue();
      const added = Buffer.concat(await request.toArray());
      Object.assign(node, { bytes: Buffer.concat([node.bytes, added]), modifiedMs: Date.now() });
      return;
    }
    const start = Number(query.offset ?? 0);
    const bytes = space.get(user, path, 4).bytes.subarray(start, start + Number(query.length ?? Infinity));
    const most = plan.cutAfter ?? plan.holdAfter ?? Infinity;
    trackUntilClosed(response, hdfs.streams);
    response.writeHead(200, { "content-type": "application/octet-stream", "content-length": bytes.length });
    for (let sent = 0; sent < Math.min(bytes.length, most) && !response.destroyed; sent += 65_536) {
      await new Promise((resolve) => response.write(bytes.subarray(sent, Math.min(sent + 65_536, most)), resolve));
      if (plan.pauseMs) await new Promise((resolve) => setTimeout(resolve, plan.pauseMs));
    }
    if (most < bytes.length)
      await (plan.cutAfter === undefined ? new Promise(() => {}) : Promise.reject(new Error("cut")));
  }

  async function serve(role) {
    const handle = (request, response) => void respond(request, response);
    const respond = async (request, response) => {
      const url = new URL(request.url, "http://any");
      const query = Object.fromEntries([...url.searchParams].map(([name, value]) => [name.toLowerCase(), value]));
      const path = posix.resolve("/", decodeURIComponent(url.pathname.replace(/^\/webhdfs\/v1/, "")));
      query.op = query.op?.toUpperCase();
      const facts = { role, op: query.op, path, query };
      hdfs.requests.push(facts);
      const send = (status, body) => {
        if (!response.headersSent)
          response.writeHead(status, {
            "content-type": body === undefined ? "application/octet-stream" : "application/json",
            ...(status === 401 && { "www-authenticate": "Negotiate" }),
          });
        response.end(JSON.stringify(body));
      };
      try {
        const plan = hdfs.meddle(facts) || {};
        const answer = await (role === "data"
          ? asDataNode(request, response, facts, plan)
          : asNameNode(role, request, response, facts));
        if (plan.isLost) response.destroy();
        else send(200, answer);
      } catch (error) {
        if (error.status) send(error.status, error.body);
        else response.destroy();
      }
    };
    const server = (tls ? createSecureServer(tls, handle) : createServer(handle)).on("checkContinue", handle);
    const own = await listening(server, atEnd);
    return {
      ...own,
      url: tls ? own.url.replace("http", "https") : own.url,
      close() {
        server.close();
        own.cut();
      },
    };
  }

  const [dataNode, ...nameNodes] = await Promise.all(["data", 0, 1].map(serve));
  const site = {
    "dfs.nameservices": "lake",
    "dfs.ha.namenodes.lake": "a,b",
    "dfs.client.failover.proxy.provider.lake":
      "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
    ...Object.fromEntries(
      ["a", "b"].flatMap((id, index) => [
        [`dfs.namenode.rpc-address.lake.${id}`, `127.0.0.1:${1 + index}`],
        [`dfs.namenode.${tls ? "https" : "http"}-address.lake.${id}`, `127.0.0.1:${nameNodes[index].port}`],
      ]),
    ),
  };
  hdfs.write(files);
  return Object.assign(hdfs, {
    dataNode,
    nameNodes,
    root: `${tls ? "s" : ""}webhdfs://127.0.0.1:${nameNodes[0].port}`,
    /** The site files that make this server hdfs://lake, for the folder that HADOOP_CONF_DIR names. */
    siteFiles: (folder = "conf") => ({
      [`${folder}/core-site.xml`]: xmlOf({ "fs.defaultFS": "hdfs://lake" }),
      [`${folder}/hdfs-site.xml`]: xmlOf(site),
    }),
  });
}

export const xmlOf = (properties) =>
  `<configuration>${Object.entries(properties)
    .map(([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`)
    .join("\n")}</configuration>\n`;
