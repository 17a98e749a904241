// @ts-check
// Runs one script with its file access turned into requests on stdin and stdout.
// The kernel's sandbox is the boundary. This file only makes the script behave as it did.
(() => {
  "use strict";
  // The global `require` becomes the script's own.
  const requireReal = require;
  const { readSync, writeSync } = require("fs");
  const path = require("path");
  const vm = require("vm");
  const { Writable } = require("stream");
  const process = globalThis.process;
  const realExit = process.exit.bind(process);
  const PURE_MEMBERS = /^(?:argv|env|cwd|chdir|exit|exitCode|std(?:in|out|err)|on|once|nextTick|then)$/;
  /** The script's `process`. Node's own code goes on using the real one. */
  const ownProcess = new Proxy(process, {
    get: (target, name) => (typeof name === "string" && !PURE_MEMBERS.test(name) && post("taint", `process.${name}`), Reflect.get(target, name)),
    set: (target, name, value) => Reflect.set(target, name, value),
  });
  const PURE_MODULES = ["path", "util", "assert", "url", "events", "buffer", "querystring", "string_decoder", "zlib"];

  /** @type {(verb: string, subject?: string, data?: string | Uint8Array) => void} */
  const post = (verb, subject = "", data = "") => {
    const [name, content] = [Buffer.from(subject), Buffer.from(data)];
    const message = Buffer.concat([Buffer.from(`${verb} ${name.length} ${content.length}\n`), name, content]);
    for (let sent = 0; sent < message.length; ) sent += writeSync(1, message, sent);
  };

  /** @type {(size: number) => Buffer} */
  const take = (size) => {
    const bytes = Buffer.alloc(size);
    for (let got = 0; got < size; ) got += readSync(0, bytes, got, size - got, null) || realExit(1);
    return bytes;
  };

  /** @type {() => {verb: string, subject: string, data: Buffer}} */
  const receive = () => {
    let header = "";
    while (!header.endsWith("\n")) header += take(1).toString();
    const [verb, subject, data] = header.split(" ");
    return { verb, subject: take(Number(subject)).toString(), data: take(Number(data)) };
  };

  /** @type {(verb: string, subject: string, code?: number) => never} */
  const leave = (verb, subject, code = 0) => {
    post(verb, subject, String(code & 255));
    process.removeAllListeners("exit");
    return /** @type {never} */ (realExit(0));
  };

  const job = receive();
  /** @type {{folder: string, file: string | null, mode: string, arguments: string[], environment: Record<string, string>}} */
  const settings = JSON.parse(job.subject);
  let folder = settings.folder;

  /** @type {(name: unknown) => string} */
  const absolute = (name) => path.resolve(folder, name instanceof URL ? decodeURIComponent(name.pathname) : String(name));

  /** @type {(verb: string, name: unknown, data?: string | Uint8Array) => {subject: string, data: Buffer}} */
  const ask = (verb, name, data) => {
    post(verb, absolute(name), data);
    const answer = receive();
    if (answer.verb === "ok") return answer;
    throw Object.assign(new Error(`${answer.verb}: ${name}`), { code: answer.verb, path: name });
  };

  /** @type {(verb: string, name: unknown) => boolean} */
  const finds = (verb, name) => {
    try {
      return Boolean(ask(verb, name));
    } catch {
      return false;
    }
  };

  /**
   * An object whose missing members are not guessed at.
   * @type {(members: any, missing: (name: string) => void) => any}
   */
  const watched = (members, missing) =>
    new Proxy(members, {
      get: (target, name) => (typeof name === "string" && name !== "then" && !(name in target) ? missing(name) : Reflect.get(target, name)),
    });

  /** @typedef {{encoding?: BufferEncoding, flag?: string, recursive?: boolean, force?: boolean, withFileTypes?: boolean}} Named */
  /** @typedef {Named | BufferEncoding | undefined} Options */
  /** @type {(options: Options) => Named} */
  const named = (options) => (typeof options === "string" ? { encoding: options } : options || {});

  /** @type {(verb: string, name: unknown) => object} */
  const status = (verb, name) => {
    const [kind, size] = ask(verb, name).subject.split(" ");
    const members = {
      isDirectory: () => kind === "folder",
      isSymbolicLink: () => kind === "link",
      isFile: () => kind === "file" || kind === "program",
      ...(size === "-1" ? {} : { size: Number(size) }),
    };
    return watched(members, () => post("taint", "a file's time, owner or size"));
  };

  /** @type {(name: unknown, data: string | Uint8Array, options: Options, verb: string) => void} */
  const write = (name, data, options, verb) => {
    const bytes = typeof data === "string" ? Buffer.from(data, named(options).encoding) : data;
    if (name === 1 || name === "/dev/stdout") post("print", "", bytes);
    else ask(named(options).flag === "a" ? "append" : verb, name, bytes);
  };

  /** @type {(name: string, isDeep: boolean) => string[]} */
  const list = (name, isDeep) => {
    const listed = ask("list", name).data.toString().split("\0").filter(Boolean);
    const folders = listed.filter((inner) => isDeep && inner[0] === "d").map((inner) => inner.slice(1));
    if (folders.length && !job.data.includes(".sort(")) post("taint", "the order of a recursive listing");
    return [...listed.map((inner) => inner.slice(1)), ...folders.flatMap((outer) => list(path.join(name, outer), true).map((inner) => path.join(outer, inner)))];
  };

  /** @type {Record<string, (...given: any[]) => unknown>} */
  const operations = {
    readFile(name, options) {
      const isInput = name === 0 || name === "/dev/stdin";
      const { data } = isInput ? (post("stdin"), receive()) : ask("read", name);
      return named(options).encoding ? data.toString(named(options).encoding) : data;
    },
    writeFile: (name, data, options) => write(name, data, options, "write"),
    appendFile: (name, data, options) => write(name, data, options, "append"),
    copyFile: (from, to) => void ask("write", to, ask("read", from).data),
    exists: (name) => finds("stat", name),
    access: (name) => void ask("stat", name),
    stat: (name) => status("stat", name),
    lstat: (name) => status("lstat", name),
    realpath: (name) => ask("resolve", name).subject,
    mkdir: (name, options) => void ask(named(options).recursive ? "makedirs" : "mkdir", name),
    rmdir: (name) => void ask("rmdir", name),
    unlink: (name) => void ask("remove", name),
    rm: (name, options) => void ask(named(options).recursive || named(options).force ? "rmtree" : "remove", name),
    rename: (from, to) => void ask("rename", from, absolute(to)),
    chmod: (name, mode) => void ask("chmod", name, (typeof mode === "string" ? parseInt(mode, 8) : mode) & 0o100 ? "x" : ""),
    readdir(name, options) {
      const names = list(name, Boolean(named(options).recursive));
      /** @type {(inner: string) => object} */
      const entry = (inner) => {
        const parentPath = path.dirname(path.join(name, inner));
        return { name: path.basename(inner), parentPath, path: parentPath, ...status("lstat", path.join(name, inner)) };
      };
      return named(options).withFileTypes ? names.map(entry) : names;
    },
    cp(from, to, options) {
      if (Object.keys(named(options)).some((key) => key !== "recursive")) leave("refuse", "it copies with options");
      const isFolder = ask("stat", from).subject.startsWith("folder");
      ask("makedirs", isFolder ? to : path.dirname(to));
      if (isFolder) for (const inner of list(from, false)) operations.cp(path.join(from, inner), path.join(to, inner), options);
      else operations.copyFile(from, to);
    },
  };
  const entries = Object.entries(operations);
  /** @type {(name: string) => never} */
  const unsupported = (name) => leave("refuse", `it uses fs.${name}, which is not supported`);
  const promises = watched(Object.fromEntries(entries.map(([name, run]) => [name, async (/** @type {unknown[]} */ ...given) => run(...given)])), unsupported);
  const fs = watched({ ...Object.fromEntries(entries.map(([name, run]) => [`${name}Sync`, run])), promises }, unsupported);

  /** @type {(name: string) => any} */
  const builtin = (name) => {
    const bare = name.replace(/^node:/, "");
    if (bare === "fs" || bare === "fs/promises") return bare === "fs" ? fs : promises;
    if (bare === "crypto") return watched({ createHash: requireReal("crypto").createHash }, () => leave("refuse", "it uses randomness"));
    if (bare === "process") return ownProcess;
    if (bare === "os") return watched({ EOL: "\n", homedir: () => process.env.HOME }, (name) => leave("refuse", `it uses os.${name}`));
    return PURE_MODULES.includes(bare.split("/")[0]) ? requireReal(bare) : leave("refuse", `it loads ${name}`);
  };

  /** @type {(from: string, name: string) => string} */
  const locate = (from, name) => {
    const stem = path.resolve(path.dirname(from), name);
    const candidates = [stem, `${stem}.js`, `${stem}.json`, `${stem}/index.js`].filter((file) => path.extname(file));
    return candidates.find((file) => finds("peek", file)) ?? leave("refuse", `it loads ${name}, which is not on record`);
  };

  /** @type {Map<string, {exports: unknown}>} */
  const loaded = new Map();
  const main = { exports: {} };

  /** @type {(from: string) => (name: string) => unknown} */
  const requirer = (from) => {
    /** @type {(name: string) => unknown} */
    const load = (name) => {
      if (!/^[./]/.test(name)) return builtin(name);
      const file = locate(from, name);
      const module = loaded.get(file) ?? { exports: {} };
      if (!loaded.has(file)) {
        loaded.set(file, module);
        const source = ask("read", file).data.toString();
        if (file.endsWith(".json")) module.exports = JSON.parse(source);
        else runCommon(source, file, module);
      }
      return module.exports;
    };
    return Object.assign(load, { main });
  };

  /** @type {(source: string, file: string, module: {exports: unknown}) => void} */
  const runCommon = (source, file, module) => {
    const run = vm.compileFunction(source.replace(/^#!.*/, ""), ["exports", "require", "module", "__filename", "__dirname"]);
    run(module.exports, requirer(file), module, file, path.dirname(file));
  };

  /** @type {(source: string, file: string) => vm.Module} */
  const parseModule = (source, file) =>
    new vm.SourceTextModule(source, { identifier: file, initializeImportMeta: (meta) => void Object.assign(meta, { url: requireReal("url").pathToFileURL(file).href, filename: file, dirname: path.dirname(file) }) });

  /** @type {Map<string, vm.Module>} */
  const linked = new Map();

  /** @type {(name: string, from: vm.Module) => vm.Module} */
  const link = (name, from) => {
    if (/^[./]/.test(name)) {
      const file = locate(from.identifier, name);
      const module = linked.get(file) ?? parseModule(ask("read", file).data.toString(), file);
      linked.set(file, module);
      return module;
    }
    const own = builtin(name);
    const members = { ...(own === ownProcess ? Object.fromEntries(Object.keys(process).filter((key) => key !== "stdin" && PURE_MEMBERS.test(key)).map((key) => [key, own[key]])) : own), default: own };
    return new vm.SyntheticModule(Object.keys(members), function () {
      for (const [key, value] of Object.entries(members)) this.setExport(key, value);
    });
  };

  /** @type {(verb: string) => Writable} */
  const stream = (verb) => new Writable({ write: (bytes, _, done) => (post(verb, "", bytes), done()) });
  const [stdout, stderr] = [stream("print"), stream("warn")];
  Object.defineProperties(process, {
    stdout: { value: stdout },
    stderr: { value: stderr },
    stdin: { get: () => leave("refuse", "it reads stdin as a stream") },
    argv: { value: ["node", ...settings.arguments] },
    env: { value: watched(settings.environment, (name) => void (/^NODE_|COLOR|^TERM|^CI$/.test(name) || post("taint", `$${name}, which is not on record`))) },
    cwd: { value: () => folder },
    chdir: { value: (/** @type {string} */ name) => void (folder = absolute(name)) },
    exit: { value: (/** @type {number | undefined} */ code) => leave("exit", "", Number(code ?? process.exitCode ?? 0)) },
  });
  /**
   * Taints a script that takes one of these members.
   * @type {(owner: any, what: string, names: RegExp) => void}
   */
  const watch = (owner, what, names) => {
    for (const name of Object.getOwnPropertyNames(owner).filter((name) => names.test(name))) {
      const member = owner[name];
      Object.defineProperty(owner, name, { get: () => (post("taint", what), member), set: (value) => Object.defineProperty(owner, name, { value }), configurable: true });
    }
  };
  const MACHINE = "something that differs between machines";
  watch(Math, "randomness", /^random$/);
  watch(Date.prototype, "the time zone", /^[gs]et(?!UTC|Time$)|^to(?!ISO|UTC|GMT|JSON)/);
  for (const kind of [Number, BigInt, Array]) watch(kind.prototype, "the locale", /^toLocale/);
  const clock = new Proxy(Date, {
    construct(target, given) {
      const isAbsolute = given.length === 1 && (typeof given[0] !== "string" || /^[\d-]{10}$|Z$|[+-]\d\d:?\d\d$/.test(given[0]));
      if (!isAbsolute) post("taint", given.length ? "the time zone" : "the clock");
      return Reflect.construct(target, given);
    },
    apply: (target) => (post("taint", "the clock"), target()),
    get: (target, name) => (name === "now" && post("taint", "the clock"), Reflect.get(target, name)),
  });
  const file = settings.file ?? path.join(folder, "[eval]");
  // `node -e` has every built-in module as a global.
  for (const name of requireReal("module").builtinModules.filter((name) => name in globalThis && name !== "console")) {
    Object.defineProperty(globalThis, name, { get: () => builtin(name), set: (value) => Object.defineProperty(globalThis, name, { value, writable: true }), configurable: true });
  }
  watch(globalThis, MACHINE, /^(?:performance|Intl|navigator)$/);
  const globals = { console: new console.Console(stdout, stderr), Date: clock, fs, path, require: requirer(file), fetch: () => leave("refuse", "it uses the network") };
  for (const [name, value] of Object.entries(globals)) Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  process.on("uncaughtException", (error) => leave("exit", error?.name || "Error", 1));
  process.on("exit", (code) => leave("exit", "", code));

  const source = job.data.toString();
  if (settings.mode === "print") {
    console.log(vm.runInThisContext(source));
  } else if (settings.mode === "module") {
    const module = parseModule(source, file);
    module.link(link).then(() => module.evaluate());
  } else {
    runCommon(source, file, main);
  }
})();
