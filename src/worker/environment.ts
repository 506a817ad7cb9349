import type { OsAccount } from "../protocol/messages.ts";

/**
 * The only variables that a task inherits from its worker: those that locate programs and libraries, and the
 * locale.
 */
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

/**
 * The environment of Howdah's own helpers, which make no TLS calls. Extra certificates add tens of milliseconds to
 * a start.
 */
export function helperEnvironment(): Record<string, string> {
  const { NODE_EXTRA_CA_CERTS: _slowToLoad, ...environment } = inheritedTaskEnvironment();
  return environment;
}
