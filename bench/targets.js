// Targets that workloads share. A target's `met` gets the results, of which the first is Howdah's and the second the
// yardstick's.

export const MB = 1e6;

export const ratioAtMost = (limit) => ({
  text: `at most ${limit} times the yardstick`,
  met: ([ours, peer]) => ours.seconds <= limit * peer.seconds,
});

export const memoryAtMost = (bytes) => ({
  text: `at most ${bytes / MB} MB in any one process`,
  met: ([ours]) => ours.largestBytes > 0 && ours.largestBytes <= bytes,
});

export const overheadAtMost = (milliseconds) => ({
  text: `at most ${milliseconds} ms over the yardstick`,
  met: ([ours, peer]) => ours.seconds <= peer.seconds + milliseconds / 1000,
});
