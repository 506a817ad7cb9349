/**
 * The whole environment of system tools such as `mkfifo`. The system's folders come first, so no other program
 * stands in.
 */
export const systemToolEnvironment = (): { PATH: string } => ({ PATH: `/usr/bin:/bin:${process.env.PATH}` });
