const ICON_PATHS = {
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4 4l8 8M12 4l-8 8",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3l2 1.5",
  play: "M5 3.5v9l7.5-4.5z",
  stop: "M4 4h8v8H4z",
  warning: "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.1",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  theme: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 2v12M8 5h5M8 8h6M8 11h5",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 015 0v2.5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
};

export type IconName = keyof typeof ICON_PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICON_PATHS[name]} />
    </svg>
  );
}

/** The seat with a canopy that an elephant carries. */
export function Logo() {
  return (
    <svg className="mark" viewBox="0 0 32 32" aria-hidden="true">
      <rect width="32" height="32" rx="7" />
      <path d="M16 5c1.5 3.5 9 4 9 9.5H7C7 9 14.5 8.5 16 5zM8.5 16h3v6h-3zm12 0h3v6h-3zM6 23h20v3.5H6z" />
    </svg>
  );
}
