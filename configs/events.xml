<!-- Generic events, which the kernel maps to each CPU's own. A table in cpus/ replaces a group where
     the CPU needs other events for it. What a CPU still lacks is left out with a notice, and so are
     the metrics that need it. -->
<events version="1">
  <group name="ipc" description="Instructions per cycle">
    <event name="cycles"/>
    <event name="instructions" optional="true"/>
    <ratio name="ipc" of="instructions" per="cycles"/>
  </group>
  <group name="cache" description="Cache miss rate: last level on Intel, level 2 on AMD, level 1 on Arm">
    <event name="cache-references" optional="true"/>
    <event name="cache-misses" optional="true"/>
    <ratio name="miss_rate" of="cache-misses" per="cache-references"/>
  </group>
  <group name="l1" description="Level 1 data cache miss rate">
    <event name="L1-dcache-loads" optional="true"/>
    <event name="L1-dcache-load-misses" optional="true"/>
    <ratio name="l1_miss_rate" of="L1-dcache-load-misses" per="L1-dcache-loads"/>
  </group>
  <group name="llc" description="Last-level cache miss rate of loads">
    <event name="LLC-loads" optional="true"/>
    <event name="LLC-load-misses" optional="true"/>
    <ratio name="llc_miss_rate" of="LLC-load-misses" per="LLC-loads"/>
  </group>
  <group name="tlb" description="Data TLB miss rate">
    <event name="dTLB-loads" optional="true"/>
    <event name="dTLB-load-misses" optional="true"/>
    <ratio name="tlb_miss_rate" of="dTLB-load-misses" per="dTLB-loads"/>
  </group>
  <group name="branches" description="Branch misprediction rate">
    <event name="branches" optional="true"/>
    <event name="branch-misses" optional="true"/>
    <ratio name="branch_miss_rate" of="branch-misses" per="branches"/>
  </group>
  <group name="stalls" description="The share of cycles lost in the front end and in the back end">
    <event name="cycles"/>
    <event name="stalled-cycles-frontend" optional="true"/>
    <event name="stalled-cycles-backend" optional="true"/>
    <ratio name="frontend_stall_rate" of="stalled-cycles-frontend" per="cycles"/>
    <ratio name="backend_stall_rate" of="stalled-cycles-backend" per="cycles"/>
  </group>
  <group name="topdown" description="Top-down: the shares of the core's slots that stall, are wasted, and retire">
    <event name="cycles"/>
    <event name="stalled-cycles-frontend" optional="true"/>
    <event name="stalled-cycles-backend" optional="true"/>
    <metric name="frontend_bound" unit="%" formula="100 * {stalled-cycles-frontend} / {cycles}"/>
    <metric name="backend_bound" unit="%" formula="100 * {stalled-cycles-backend} / {cycles}"/>
  </group>
  <group name="stat" description="What ebs stat counts unless told otherwise, beside level 1 of top-down">
    <event name="task-clock"/>
    <event name="context-switches" optional="true"/>
    <event name="cpu-migrations" optional="true"/>
    <event name="page-faults"/>
    <event name="cycles" optional="true"/>
    <event name="instructions" optional="true"/>
    <metric name="cpus_used" unit="CPUs" formula="{task-clock} / 1e9 / elapsed"/>
    <ratio name="ipc" of="instructions" per="cycles"/>
  </group>
  <group name="faults" description="Page faults, and the share that waited for I/O; needs no PMU">
    <event name="page-faults"/>
    <event name="major-faults"/>
    <ratio name="major_fault_rate" of="major-faults" per="page-faults"/>
  </group>
</events>
