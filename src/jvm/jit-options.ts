/**
 * Options that make HotSpot wait longer before it compiles a method. With its own thresholds, compiling the code that
 * only starts Hadoop takes two fifths of a small job's CPU time. Code that runs for each record still passes these
 * thresholds within moments. A job's own options come later, and so override these.
 */
export const JIT_OPTIONS = [
  "-XX:Tier3InvocationThreshold=1000",
  "-XX:Tier3MinInvocationThreshold=500",
  "-XX:Tier3CompileThreshold=10000",
  "-XX:Tier4InvocationThreshold=100000",
  "-XX:Tier4MinInvocationThreshold=12000",
  "-XX:Tier4CompileThreshold=300000",
  "-XX:Tier4BackEdgeThreshold=400000",
];
