import type { OsAccount } from "../protocol/messages.ts";

/** All that a task gets of its worker's environment: what finds programs and libraries, and the locale. */
const INHERITED_VARIABLE =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TZ|LANG|LANGUAGE|LC_\w+|LD_LIBRARY_PATH|DYLD_LIBRARY_PATH|JAVA_HOME|PYTHONHOME|PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|PYENV_ROOT|PYENV_VERSION|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|SSL_CERT_DIR)$/;

export function inheritedTaskEnvironment(account: OsAccount | null = null): Record<string, string> {
  const allowed = Object.entries(process.env).filter(([name]) => INHERITED_VARIABLE.test(name)) as [
    string,
    string,
  ][];
  const accountVariables = account && {
    HOME: account.home,
    USER: account.name,
    LOGNAME: account.name,
    SHELL: account.shell,
  };
  return { ...Object.fromEntries(allowed), ...accountVariables };
}

/** For Howdah's own helpers, which trust no public authority. Extra certificates add tens of milliseconds to a start. */
export function helperEnvironment(): Record<string, string> {
  const { NODE_EXTRA_CA_CERTS: _slowToLoad, ...environment } = inheritedTaskEnvironment();
  return environment;
}
