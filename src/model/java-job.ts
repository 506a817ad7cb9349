// The files that every Java job ships, by their names in the job's spec.

/** The folder of Hadoop's own jars, so that a worker needs only `java`. */
export const HADOOP_JARS_NAME = ".howdah-hadoop";
/** The jar of the adapter, which is built from the folder `java` of this package. */
export const ADAPTER_JAR_NAME = ".howdah-adapter";
/** The folder with job.xml and the splits, which Hadoop's client wrote. */
export const JOB_FILES_NAME = ".howdah-job";
export const JOB_JAR_NAME = "job.jar";
/** The job's jar, unpacked. It is shipped only if it has the folders `lib` or `classes`. */
export const UNPACKED_JOB_JAR_NAME = "job.jar.unpacked";
