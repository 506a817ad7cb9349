/**
 * The whole environment of system tools such as `mkfifo`. The system's folders come first on PATH, so that a user's
 * program of the same name is not run instead.
 */
export const systemToolEnvironment = (): { PATH: string } => ({ PATH: `/usr/bin:/bin:${process.env.PATH}` });
