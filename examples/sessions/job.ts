// A secondary sort: each user's hits reach the reducer in order of time, however many there are.

import { csv, defineJob, jsonLines, parameter, type Emit } from "howdah";

const gapMinutes = parameter("gap-minutes", 30);

interface Session {
  user: string;
  start: string;
  minutes: number;
  hits: number;
}

export default defineJob({
  input: jsonLines<{ user: string; time: string }>(),
  map(hit, emit: Emit<[user: string, time: number], number>, { reject }) {
    const time = Date.parse(hit.time);
    if (Number.isNaN(time)) reject("its time is no date");
    emit([hit.user, time], time);
  },
  groupBy: 1,
  reduce([user, firstTime], times, emit) {
    let start = firstTime;
    let end = firstTime;
    let hits = 0;
    const close = () => emit({ user, start: new Date(start).toISOString(), minutes: (end - start) / 60_000, hits });
    for (const time of times) {
      if (time - end > gapMinutes.value * 60_000) {
        close();
        start = time;
        hits = 0;
      }
      end = time;
      hits = hits + 1;
    }
    close();
  },
  output: csv<Session>(),
});
