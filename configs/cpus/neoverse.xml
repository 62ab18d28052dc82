<!-- Every Arm Neoverse. Older kernels have no generic branches event for them, and branch-misses
     counts branches that never retire too. -->
<events version="1">
  <cpu id="Arm-41-(D0C|D40|D49|D4F|D83|D84|D8E)"/>

  <group name="branches">
    <event name="branches" code="event=0x21"/>
    <event name="branch-misses" code="event=0x22"/>
    <ratio name="branch_miss_rate" of="branch-misses" per="branches"/>
  </group>
</events>
