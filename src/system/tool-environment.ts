/** For the system's own programs, such as `mkfifo`. They get nothing else of this process's, and win over any of the same name. */
export const systemToolEnvironment = (): { PATH: string } => ({ PATH: `/usr/bin:/bin:${process.env.PATH}` });
