/** Whether `path` is `folder` or lies below it. Only the text is compared, so resolve any links first. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}
