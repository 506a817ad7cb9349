<!-- What a Hadoop home needs, beside the client jars, for streaming jobs that name Java classes. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>howdah.test</groupId>
  <artifactId>streaming</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-streaming</artifactId><version>3.4.2</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
    <dependency><groupId>commons-cli</groupId><artifactId>commons-cli</artifactId><version>1.9.0</version></dependency>
  </dependencies>
</project>
