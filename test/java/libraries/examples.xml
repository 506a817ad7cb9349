<!-- Hadoop's example programs, and the database that their dbcount uses. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>howdah.test</groupId>
  <artifactId>examples</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-mapreduce-examples</artifactId><version>3.4.2</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>org.hsqldb</groupId><artifactId>hsqldb</artifactId><version>2.7.4</version></dependency>
  </dependencies>
</project>
