<!-- Cassandra's log goes to stdout, where scripts/services looks for the lines that say it is ready. -->
<configuration>
  <appender name="stdout" class="ch.qos.logback.core.ConsoleAppender">
    <encoder>
      <pattern>%date{ISO8601} %-5level %logger{0} %msg%n</pattern>
    </encoder>
  </appender>
  <logger name="org.apache.cassandra.service.CassandraDaemon" level="INFO"/>
  <logger name="org.apache.cassandra.gms.Gossiper" level="INFO"/>
  <root level="WARN">
    <appender-ref ref="stdout"/>
  </root>
</configuration>
