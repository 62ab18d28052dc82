<!-- Hotspots of Debian's stripped sqlite3, with whole call stacks. -->
<activity version="1" name="sqlite">
  <application command="sqlite3" directory=".">
    <arg>:memory:</arg>
    <arg>.read orders.sql</arg>
  </application>
  <sampling calibration="per-event" rate="1000">
    <event name="cycles"/>
  </sampling>
  <cpus mode="available"/>
</activity>
